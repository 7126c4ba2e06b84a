"""The viewer of a model's variants."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from tfexplore.tuning.ladder import Ladder
from tfexplore.utils.formatting import decibels, milliseconds, scaled
from tfexplore.viewers.charted import Column, Headline, TableMenus, TableViewer

_COLUMNS = [
    Column("variant", "Variant"),
    Column("latency_ms", "Latency", milliseconds),
    Column("speedup", "Speed-up", "{:.2f}×".format),
    Column("low", "from", "{:.2f}".format),
    Column("high", "to", "{:.2f}".format),
    Column("snr_db", "Agreement", decibels),
    Column("cut_snr_db", "at the cut", decibels),
    Column("size_bytes", "Size", lambda size: scaled(size, "B")),
    Column("problem", "Problem"),
]
_CHART = "Latency against error"


class LadderViewer(TableViewer):
    heading = "Variants"

    def __init__(self, ladder: Ladder) -> None:
        super().__init__()
        self.ladder, self._table = ladder, ladder.table
        self.publish(headline=_headline(ladder), view=TableMenus(charts={"ladder": _CHART}, chart="ladder", menus=[]))
        self.show_chart(ladder.chart)
        self.turn_to(0)

    def description(self) -> str:
        return f"Ladder viewer: {self.ladder!r}"

    def figures(self) -> dict[str, Callable[[], Any]]:
        return {_CHART: self.ladder.chart}

    def rows(self) -> tuple[pd.DataFrame, list[Column]]:
        return self._table, [column for column in _COLUMNS if column.name in self._table]


def _headline(ladder: Ladder) -> Headline:
    timed = ladder.table[1:].dropna(subset="speedup")
    choices = {"Fastest": timed, "Fastest with no problem": timed[timed["problem"].isna()]}
    best = {rows.nlargest(1, "speedup")["variant"].item(): title for title, rows in choices.items() if len(rows)}
    speedups = timed.set_index("variant")["speedup"]
    cards = [(title, f"{speedups[variant]:.2f}×", variant) for variant, title in best.items()]
    explanation = "Each variant was timed in turns with the original. Nine rounds in ten lay within the interval."
    return Headline(about=ladder.name, cards=cards, explanation=explanation, notes=ladder.notes)
