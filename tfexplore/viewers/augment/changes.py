"""The viewer of two audits compared."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from tfexplore.augment.audit.changes import MEASURES, RATES, AuditChanges
from tfexplore.timing.charts.figures import ranking
from tfexplore.utils.formatting import counted, number, percent
from tfexplore.viewers.charted import Column, Headline, TableMenus, TableViewer

_CHART = "Change in each rate"
_COLUMNS = [
    Column("title", "Measure"),
    *(
        Column(name, title, str)
        for name, title in (("was", "Before"), ("now", "After"), ("change", "Change"), ("interval", "95% interval"))
    ),
]


class AuditChangesViewer(TableViewer):
    heading = "Audits compared"

    def __init__(self, changes: AuditChanges) -> None:
        super().__init__()
        self.changes, self._table = changes, in_words(changes)
        cards = [
            (row["title"], row["now"], f"from {row['was']}")
            for row in self._table.to_dict("records")
            if row["measure"] in RATES
        ]
        explanation = "Runs are paired by sample and seed. A change whose interval holds 0 may be chance."
        about = f"{counted(changes.attrs.get('runs', 0), 'pair')} of runs"
        notes = [
            f"{words}: {', '.join(rules)}."
            for name, words in (("mended", "No longer found"), ("new", "Newly found"))
            if (rules := changes.attrs.get(name))
        ]
        self.publish(headline=Headline(about=about, cards=cards, explanation=explanation, notes=notes))
        self.publish(view=TableMenus(charts={"rates": _CHART}, chart="rates", menus=[]))
        self.show_chart(self._figure)
        self.turn_to(0)

    def description(self) -> str:
        return f"Audit comparison viewer: {counted(len(self.changes), 'measure')}"

    def figures(self) -> dict[str, Callable[[], Any]]:
        return {_CHART: self._figure}

    def rows(self) -> tuple[pd.DataFrame, list[Column]]:
        return self._table, _COLUMNS

    def _figure(self) -> Any:
        rates = self._table[self._table["measure"].isin(RATES)]
        errors = {"array": (100 * (rates["high"] - rates["delta"])).tolist(), "color": "#888", "thickness": 1}
        title = "percentage points, with 95% intervals"
        chart = ranking(
            rates["title"].tolist(),
            (100 * rates["delta"]).tolist(),
            title,
            error_x=errors,
            hovertext=rates["change"].tolist(),
            marker={"color": "#0072B2"},
        )
        return chart.update_xaxes(range=[min(-1, 110 * rates["low"].min()), max(1, 110 * rates["high"].max())])


def in_words(changes: AuditChanges) -> pd.DataFrame:
    """With title, was, now, change and interval as text."""
    rows = []
    for measure, before, after, *shifts in changes[["measure", "before", "after", "delta", "low", "high"]].to_numpy():
        write, factor, unit = (percent, 100, " points") if measure in RATES else (number, 1, "")
        delta, low, high = (f"{factor * shift:+.3g}" for shift in shifts)
        change = (delta + unit, f"{low} to {high}{unit}") if any(shifts) else ("none", "")
        rows.append((MEASURES[measure], write(before), write(after), *change))
    return pd.concat([changes, pd.DataFrame(rows, columns=["title", "was", "now", "change", "interval"])], axis=1)
