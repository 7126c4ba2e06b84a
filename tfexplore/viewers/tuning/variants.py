"""The viewer of a model's variants."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from tfexplore.tuning.difference import format_snr
from tfexplore.tuning.variants import SpeedUpResult
from tfexplore.utils.formatting import format_si, milliseconds
from tfexplore.viewers.charted import Card, Column, Headline, TableMenus, TableViewer
from tfexplore.viewers.tuning import tooltips

_COLUMNS = [
    Column("variant", "Variant"),
    Column("latency_ms", "Latency", milliseconds),
    Column("speedup", "Speed-up", "{:.2f}×".format, tooltips.SPEEDUP),
    Column("low", "5th percentile", "{:.2f}×".format, tooltips.PERCENTILE),
    Column("high", "95th percentile", "{:.2f}×".format, tooltips.PERCENTILE),
    Column("snr_db", "SNR of outputs", format_snr, tooltips.SNR),
    Column(
        "cut_snr_db", "SNR of converted part", format_snr, "The signal-to-noise ratio at the end of the converted part."
    ),
    Column("size_bytes", "Size", lambda size: format_si(size, "B")),
    Column("problem", "Problem"),
]
_CHART = "Latency and error"


class VariantsViewer(TableViewer):
    heading = "Variants"

    def __init__(self, result: SpeedUpResult) -> None:
        super().__init__()
        self.result, self._table = result, result.table
        self.publish(
            headline=_headline(result), view=TableMenus(charts={"variants": _CHART}, chart="variants", menus=[])
        )
        self.show_chart(result.chart)
        self.show_page(0)

    def description(self) -> str:
        return f"Variants viewer: {self.result!r}"

    def figures(self) -> dict[str, Callable[[], Any]]:
        return {_CHART: self.result.chart}

    def rows(self) -> tuple[pd.DataFrame, list[Column]]:
        return self._table, [column for column in _COLUMNS if column.name in self._table]


def _headline(result: SpeedUpResult) -> Headline:
    timed = result.table[1:].dropna(subset="speedup")
    choices = {"Fastest": timed, "Fastest with no problem": timed[timed["problem"].isna()]}
    best = {rows.nlargest(1, "speedup")["variant"].item(): title for title, rows in choices.items() if len(rows)}
    speedups = timed.set_index("variant")["speedup"]
    cards = [Card(title, f"{speedups[variant]:.2f}×", variant, tooltips.SPEEDUP) for variant, title in best.items()]
    explanation = "Each variant was timed in several rounds, interleaved with the original."
    return Headline(about=result.name, cards=cards, explanation=explanation, notes=result.notes)
