"""Base classes for viewers that show a Plotly chart above a table. The kernel sorts and pages the table."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any, ClassVar, NamedTuple, NotRequired, TypedDict

import pandas as pd

from tfexplore.errors import TfExploreError
from tfexplore.timing.saving import as_csv
from tfexplore.viewers.base import Viewer, action, passive_action
from tfexplore.viewers.previews import Section, render

_ROWS_PER_PAGE = 12
_MAX_REPORT_ROWS = 200


class Column(NamedTuple):
    """A column of the table: its name in the DataFrame, and how it is displayed."""

    name: str
    title: str
    write: Callable[[Any], str] | None = None  # formats a number; None for a text column
    tooltip: str = ""

    def cells(self, table: pd.DataFrame) -> list[str]:
        write = self.write or str
        return ["" if pd.isna(value) else write(value) for value in table[self.name].tolist()]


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
    """A viewer with a headline, a Plotly chart, and details such as a table."""

    pieces: ClassVar[tuple[str, ...]] = ("headline", "findings", "chart", "chartImage")

    def figures(self) -> dict[str, Callable[[], Any]]:
        """Return the functions that make the charts for a report, by title."""
        raise NotImplementedError

    def caption(self) -> str:
        """Return the title of what is shown, with any filters that the user has chosen."""
        raise NotImplementedError

    def static_details(self, is_for_report: bool) -> str:
        """Return the HTML below the chart. A report has more than the page that is on screen."""
        raise NotImplementedError

    def preview(self) -> str:
        chart = self.panel.chart or {}
        if "figure" in chart and not self.panel.chartImage:
            from tfexplore.viewers.chart_image import chart_image  # Matplotlib is slow to import.

            self.publish(chartImage=chart_image(chart["figure"]))
        image, message = self.panel.chartImage, chart.get("message")
        shown = render("chart", caption=self.caption(), image=image, message=message)
        return self._static_headline() + shown + self.static_details(is_for_report=False)

    def sections(self) -> list[Section]:
        charts = []
        for title, make_chart in self.figures().items():
            with suppress(TfExploreError):  # Some charts need data that may be missing, such as start times.
                charts.append((title, make_chart().to_json()))
        return [Section(self.heading, self._static_headline(), charts, self.static_details(is_for_report=True))]

    def show_chart(self, make_chart: Callable[[], Any] | None) -> None:
        """Show a chart, or the reason why it cannot be made. None hides the chart."""
        try:
            chart = {"figure": json.loads(make_chart().to_json())} if make_chart else None
        except TfExploreError as error:
            chart = {"message": str(error)}
        if chart != self.panel.chart:
            self.publish(chart=chart, chartImage=None)

    @passive_action
    def send_plotly(self) -> None:
        from plotly.offline import get_plotlyjs  # Plotly is slow to import.

        self.panel.send({"plotly": True}, [get_plotlyjs().encode()])

    def _static_headline(self) -> str:
        return render("headline", headline=self.panel.headline, findings=self.panel.findings or [])


class ChartedViewer(ChartViewer):
    """A viewer with a chart above a table."""

    pieces = (*ChartViewer.pieces, "view", "table")

    def __init__(self, sort_by: str = "") -> None:
        super().__init__()
        self._order, self._page = (sort_by, False), 0

    def caption(self) -> str:
        view = self.panel.view
        return str(view["charts"].get(view["chart"], ""))

    def static_details(self, is_for_report: bool) -> str:
        page = self._table_page(0, _MAX_REPORT_ROWS) if is_for_report else self._table_page(self._page, _ROWS_PER_PAGE)
        return render("table", **page)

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
        self._page = page
        self.publish(table=self._table_page(page, _ROWS_PER_PAGE))

    def _table_page(self, page: int, size: int) -> TablePage:
        table, columns = self.rows()
        shown = self._sorted(table).iloc[page * size : (page + 1) * size]
        return TablePage(
            columns=[(column.name, column.title, bool(column.write), column.tooltip) for column in columns],
            rows=[list(row) for row in zip(*(column.cells(shown) for column in columns), strict=True)],
            ids=shown.index.tolist(),
            order=self._order,
            count=len(table),
            page=page,
            size=size,
        )


class TableMenus(ChartMenu):
    menus: list[tuple[str, str, list[tuple[str, str]], str]]  # title, action, (value, label) pairs, the chosen value
    hasNodes: NotRequired[bool]  # whether a click on a row or in the chart selects a node
    buttons: NotRequired[list[tuple[str, str]]]  # label, action
    remark: NotRequired[str]  # shown beside the buttons


class TableViewer(ChartedViewer):
    """A viewer with a headline, a chart and a table that can be exported. It needs no script of its own."""

    script = "results"

    def caption(self) -> str:
        view = self.panel.view
        chosen = [dict(choices)[value] for _, _, choices, value in view["menus"]]
        return " · ".join(filter(None, [super().caption(), *chosen]))

    @action
    def download(self) -> None:
        table, columns = self.rows()
        names = [column.name for column in columns]
        self.offer_download(f"{self.heading.lower()}.csv", as_csv(table[names]), "text/csv")
