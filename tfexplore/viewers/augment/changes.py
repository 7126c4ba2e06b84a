"""The viewer that compares two audits."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from tfexplore.augment.audit.changes import MEASURES, PERCENTAGES, AuditChanges
from tfexplore.timing.charts.figures import error_bars, ranking
from tfexplore.utils.formatting import format_count, number, percent
from tfexplore.viewers.charted import Card, Column, Headline, TableMenus, TableViewer

_CHART = "Change in each rate"
_COLUMNS = [
    Column("title", "Measure"),
    Column("was", "Before", str),
    Column("now", "After", str),
    Column("change", "Change", str, "After minus before. The change in a rate is in percentage points (pp)."),
    Column("interval", "95% confidence interval", str, "If this range includes 0, the change may be due to chance."),
]


class AuditChangesViewer(TableViewer):
    heading = "Audits compared"

    def __init__(self, changes: AuditChanges) -> None:
        super().__init__()
        self.changes, self._table = changes, in_words(changes)
        cards = [
            Card(row["title"], row["now"], f"before the change: {row['was']}")
            for row in self._table.to_dict("records")
            if row["measure"] in PERCENTAGES
        ]
        explanation = "Each run is compared with the run that has the same sample and seed in the other audit."
        about = f"{format_count(changes.attrs.get('runs', 0), 'pair')} of runs"
        notes = [
            f"{words}: {', '.join(rules)}."
            for name, words in (("mended", "Findings that are fixed"), ("new", "New findings"))
            if (rules := changes.attrs.get(name))
        ]
        warnings = changes.attrs.get("notes", [])
        self.publish(
            headline=Headline(about=about, cards=cards, explanation=explanation, notes=notes, warnings=warnings)
        )
        self.publish(view=TableMenus(charts={"rates": _CHART}, chart="rates", menus=[]))
        self.show_chart(self._figure)
        self.show_page(0)

    def description(self) -> str:
        return f"Audit comparison viewer: {format_count(len(self.changes), 'measure')}"

    def figures(self) -> dict[str, Callable[[], Any]]:
        return {_CHART: self._figure}

    def rows(self) -> tuple[pd.DataFrame, list[Column]]:
        return self._table, _COLUMNS

    def _figure(self) -> Any:
        rates = self._table[self._table["measure"].isin(PERCENTAGES)]
        errors = error_bars(*(100 * rates[name] for name in ("delta", "low", "high")))
        title = "Change (percentage points), with 95% confidence intervals"
        names, deltas, texts = rates["title"].tolist(), (100 * rates["delta"]).tolist(), rates["change"].tolist()
        chart = ranking(names, deltas, title, error_x=errors, hovertext=texts, marker={"color": "#0072B2"})
        return chart.update_xaxes(range=[min(-1, 110 * rates["low"].min()), max(1, 110 * rates["high"].max())])


def in_words(changes: AuditChanges) -> pd.DataFrame:
    """Return the table with the extra text columns title, was, now, change and interval."""
    rows = []
    for measure, before, after, *shifts in changes[["measure", "before", "after", "delta", "low", "high"]].to_numpy():
        write, factor, unit = (percent, 100, " pp") if measure in PERCENTAGES else (number, 1, "")
        delta, low, high = (f"{factor * shift:+.3g}" for shift in shifts)
        change = (delta + unit, f"{low} to {high}{unit}") if any(shifts) else ("none", "")
        rows.append((MEASURES[measure], write(before), write(after), *change))
    return pd.concat([changes, pd.DataFrame(rows, columns=["title", "was", "now", "change", "interval"])], axis=1)
