"""The viewer of a model's variants."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from tfexplore.files import PathLike
from tfexplore.tuning.difference import format_snr
from tfexplore.tuning.speed_up_result import SpeedUpResult
from tfexplore.utils.formatting import format_si, milliseconds, percent
from tfexplore.viewers.base import action
from tfexplore.viewers.charted import Card, Column, Headline, TableMenus, TableViewer
from tfexplore.viewers.tuning import tooltips

_COLUMNS = [
    Column("variant", "Variant"),
    Column("acceptable", "Acceptable", lambda acceptable: "yes" if acceptable else "no"),
    Column("accuracy", "Accuracy", percent, "Top-1 accuracy, mAP at IoU 0.5, or mean IoU, on the labelled samples."),
    Column("agreement", "Agreement", percent, tooltips.AGREEMENT),
    Column("latency_ms", "Latency", milliseconds),
    Column("speedup", "Speed-up", "{:.2f}×".format, tooltips.SPEEDUP),
    Column("low", "Low", "{:.2f}×".format, tooltips.PERCENTILE),
    Column("high", "High", "{:.2f}×".format, tooltips.PERCENTILE),
    Column("size_bytes", "Size", lambda size: format_si(size, "B")),
    Column("snr_db", "SNR", format_snr, tooltips.SNR),
    Column("cut_snr_db", "SNR at the cut", format_snr, "The signal-to-noise ratio at the end of the converted part."),
    Column("problem", "Problem"),
]
_CHART = "Accuracy and latency"


class VariantsViewer(TableViewer):
    heading = "Variants"

    def __init__(self, result: SpeedUpResult) -> None:
        super().__init__()
        self.result, self._table = result, result.table.dropna(axis=1, how="all")
        buttons = [] if result.best == "original" else [(f"Save {result.best}", "download_best")]
        view = TableMenus(charts={"variants": _CHART}, chart="variants", menus=[], buttons=buttons)
        self.publish(headline=_headline(result), view=view)
        self.show_chart(result.chart)
        self.show_page(0)

    def description(self) -> str:
        return f"Variants viewer: {self.result!r}"

    def figures(self) -> dict[str, Callable[[], Any]]:
        return {_CHART: self.result.chart}

    def rows(self) -> tuple[pd.DataFrame, list[Column]]:
        return self._table, [column for column in _COLUMNS if column.name in self._table]

    def save(self, path: PathLike | None = None) -> None:
        """Write the best variant to `path`, or without a path let the browser download it."""
        if path is None:
            self.download_best()
        else:
            self.result.save(path)

    @action
    def download_best(self) -> None:
        """Download the best variant. If the graph was cut, also download the rest and the code that runs both."""
        with tempfile.TemporaryDirectory() as folder:
            self.result.save(Path(folder, f"model_{self.result.best.replace(' ', '_')}"))
            files = {path.name: path.read_bytes() for path in sorted(Path(folder).iterdir())}
        for name, content in (files | ({"run_model.py": self.result.code.encode()} if len(files) > 1 else {})).items():
            self.offer_download(name, content, "application/octet-stream")


def _headline(result: SpeedUpResult) -> Headline:
    rows: Any = result.table.set_index("variant")
    best, original = rows.loc[result.best], rows.loc["original"]
    cards = [
        Card("Best acceptable variant", result.best, f"by {result.goal}"),
        Card(
            "Speed-up", f"{best['speedup']:.2f}×", f"range {best['low']:.2f}× to {best['high']:.2f}×", tooltips.SPEEDUP
        ),
        Card("Size", format_si(best["size_bytes"], "B"), f"was {format_si(original['size_bytes'], 'B')}"),
    ]
    if pd.notna(best["accuracy"]):
        cards.append(Card("Accuracy", percent(best["accuracy"]), f"was {percent(original['accuracy'])}"))
    notes = [note for note in result.notes if note not in result.warnings]
    return Headline(about=result.name, cards=cards, explanation=result.verdict(), notes=notes, warnings=result.warnings)
