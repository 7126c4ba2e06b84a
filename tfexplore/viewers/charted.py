"""Base classes for viewers that show a Plotly chart above a table. The kernel sorts and pages the table."""

import json
from collections.abc import Callable
from typing import Any, NamedTuple, NotRequired, TypedDict

import ipywidgets
import pandas as pd

from tfexplore.errors import TfExploreError
from tfexplore.timing.saving import as_csv
from tfexplore.viewers.base import Viewer, action
from tfexplore.viewers.previews import render

_CHART_CONFIG = {"displaylogo": False, "responsive": True, "showSendToCloud": False}
_ROWS_PER_PAGE = 12
_MAX_PREVIEW_ROWS = 200


class Column(NamedTuple):
    """A column of the table: its name in the DataFrame, and how it is displayed."""

    name: str
    title: str
    write: Callable[[Any], str] | None = None  # formats a number; None for a text column
    tooltip: str = ""

    def cells(self, table: pd.DataFrame) -> list[str]:
        write = self.write or str
        return ["" if pd.isna(value) else write(value) for value in table[self.name].tolist()]


def _formatted_rows(table: pd.DataFrame, columns: list[Column]) -> list[list[str]]:
    return [list(row) for row in zip(*(column.cells(table) for column in columns), strict=True)]


class Card(NamedTuple):
    """One large figure in a viewer's headline."""

    title: str
    value: str
    remark: str = ""
    tooltip: str = ""


class Headline(TypedDict):
    about: str
    cards: list[Card]
    explanation: str
    notes: list[str]
    warnings: NotRequired[list[str]]


class ChartMenu(TypedDict):
    charts: dict[str, str]  # titles by name
    chart: str


class TablePage(TypedDict):
    columns: list[tuple[str, str, bool, str]]  # name, title, whether the column is numeric, tooltip
    rows: list[list[str]]
    ids: list[int]
    order: tuple[str, bool]  # the sort column, and whether the order is ascending
    count: int
    page: int
    size: int


class ChartViewer(Viewer):
    """A viewer with a Plotly chart."""

    def __init__(self) -> None:
        # An Output uses JupyterLab's own Plotly renderer. A FigureWidget would send 5 MB of script.
        self._chart = ipywidgets.Output().add_class("tfx-chart")
        super().__init__(self._chart)

    def show_chart(self, make_chart: Callable[[], Any]) -> None:
        try:
            spec = json.loads(make_chart().to_json()) | {"config": _CHART_CONFIG}
            data = {
                "application/vnd.plotly.v1+json": spec,
                "text/plain": "To see this chart, install plotly in the environment that runs JupyterLab.",
            }
            height = spec["layout"]["height"]
        except TfExploreError as error:
            data, height = {"text/plain": str(error)}, 90
        self._chart.layout.height = f"{height}px"
        self._chart.outputs = ({"output_type": "display_data", "data": data, "metadata": {}},)


class ChartedViewer(ChartViewer):
    """A viewer with a chart above a table."""

    def __init__(self, sort_by: str = "") -> None:
        super().__init__()
        self._order = (sort_by, False)

    def rows(self) -> tuple[pd.DataFrame, list[Column]]:
        """Return the whole table, and the columns to display."""
        raise NotImplementedError

    @action
    def sort_by(self, column: str) -> None:
        """Sort text in ascending order and numbers in descending order. A second call reverses the order."""
        current, is_ascending = self._order
        is_text = pd.api.types.is_string_dtype(self.rows()[0][column])
        self._order = (column, not is_ascending if column == current else is_text)
        self.show_page(0)

    def _sorted(self, table: pd.DataFrame) -> pd.DataFrame:
        column, ascending = self._order
        return table.sort_values(column, ascending=ascending, kind="stable") if column in table else table

    @action
    def show_page(self, page: int) -> None:
        """Show one page of the table."""
        table, columns = self.rows()
        shown = self._sorted(table).iloc[page * _ROWS_PER_PAGE : (page + 1) * _ROWS_PER_PAGE]
        self.publish(
            table=TablePage(
                columns=[(column.name, column.title, bool(column.write), column.tooltip) for column in columns],
                rows=_formatted_rows(shown, columns),
                ids=shown.index.tolist(),
                order=self._order,
                count=len(table),
                page=page,
                size=_ROWS_PER_PAGE,
            )
        )


class TableMenus(ChartMenu):
    menus: list[tuple[str, str, list[tuple[str, str]], str]]  # title, action, (value, label) pairs, the chosen value
    hasNodes: NotRequired[bool]  # whether a click on a row or in the chart selects a node
    buttons: NotRequired[list[tuple[str, str]]]  # label, action


class TableViewer(ChartedViewer):
    """A viewer with a headline, a chart and a table that can be exported. It needs no script of its own."""

    script = "results"
    pieces = ("headline", "view", "table")

    def preview(self) -> str:
        table, columns = self.rows()
        rows = _formatted_rows(self._sorted(table).iloc[:_MAX_PREVIEW_ROWS], columns)
        return render("table", headline=self.panel.headline, columns=columns, rows=rows, count=len(table))

    @action
    def download(self) -> None:
        table, columns = self.rows()
        names = [column.name for column in columns]
        self.offer_download(f"{self.heading.lower()}.csv", as_csv(table[names]), "text/csv")
