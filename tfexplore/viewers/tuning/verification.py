"""The viewer of a comparison of two models. It shows each layer's error on the second model's graph."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import ipywidgets
import pandas as pd

from tfexplore.drawing.colouring import NEUTRAL, Legend, Paint
from tfexplore.drawing.hierarchy import Box
from tfexplore.tuning.difference import format_snr
from tfexplore.tuning.prediction_change import METRIC_NAMES
from tfexplore.tuning.speed import format_threads
from tfexplore.tuning.verification import Verification
from tfexplore.utils.formatting import milliseconds, number, percent
from tfexplore.viewers.base import action
from tfexplore.viewers.charted import Card, Column, Headline, TableMenus, TableViewer
from tfexplore.viewers.graph.viewer import GraphViewer
from tfexplore.viewers.tuning import tooltips
from tfexplore.viewers.tuning.changed import changed_gallery

_FIGURES = [Column("max_error", "Largest error", number), Column("snr_db", "Signal-to-noise", format_snr, tooltips.SNR)]
_CHANGE = {"delta": "Change", "low": "95% interval from", "high": "to"}
_COLUMNS = {
    "outputs": [
        Column("name", "Output"),
        Column("counterpart", "In the second model"),
        *_FIGURES,
        Column("agrees", "Agrees", lambda agrees: "yes" if agrees else "no"),
    ],
    "layers": [Column("name", "Layer"), Column("op", "Op"), Column("counterpart", "In the first model"), *_FIGURES],
    "metrics": [
        Column("metric", "Metric"),
        *(Column(name, name.capitalize(), percent) for name in ("before", "after")),
        *(Column(name, title, "{:+.1%}".format) for name, title in _CHANGE.items()),
    ],
    "changed": [Column("image", "Image"), Column("before", "Before"), Column("after", "After")],
    "sensitivity": [
        Column("name", "Layer"),
        Column("op", "Op"),
        Column("harm", "Error of the outputs", percent, "The relative error when only this layer is quantised."),
        Column("share", "Share of the harm", percent),
        Column("cause", "Likely cause"),
    ],
}
_CHART = "Signal-to-noise ratio of each layer"
_BANDS = {
    10: "#bc3754",
    20: "#f37819",
    40: "#f6d746",
    80: "#56B4E9",
    math.inf: "#009E73",
}  # The keys are upper limits in dB.


class VerificationViewer(TableViewer):
    heading = "Verification"

    def __init__(self, result: Verification) -> None:
        super().__init__()
        self.result = result
        self.graph_viewer = GraphViewer(
            result.graph, {"error": lambda _: _ErrorColouring(result.layers)}, first=result.graph
        )
        self.graph_viewer.selection = result.diverges_at
        self._gallery = ipywidgets.HTML(changed_gallery(result), layout={"margin": "0"})
        self.children = (self.panel, self._gallery, *([self.graph_viewer] if len(result.layers) else []))
        self.show_chart(result.chart)
        self.show_rows("metrics" if result.max_drop is not None and result.change else "outputs")

    def parts(self) -> list[Any]:
        return [*super().parts(), self._gallery, self.graph_viewer]

    def description(self) -> str:
        return f"Verification viewer: {self.result!r}"

    def static_details(self, is_for_report: bool) -> str:
        graph = self.graph_viewer.preview() if len(self.result.layers) else ""
        return f"{super().static_details(is_for_report)}{self._gallery.value}{graph}"

    def figures(self) -> dict[str, Callable[[], Any]]:
        return {_CHART: self.result.chart}

    def rows(self) -> tuple[pd.DataFrame, list[Column]]:
        table = self.result.sensitivity() if self._shown == "sensitivity" else getattr(self.result, self._shown)
        return table, _COLUMNS[self._shown]

    @action
    def show_rows(self, shown: str) -> None:
        if shown == "sensitivity":
            table = self.result.sensitivity()
            self.graph_viewer.colourings["sensitivity"] = lambda _: _ErrorColouring(table)
            self.graph_viewer.colour_by("sensitivity")
            self.publish(headline=_headline(self.result) | {"explanation": table.attrs["summary"]})
        else:
            self.graph_viewer.colour_by("error")
            self.publish(headline=_headline(self.result))
        self._shown = shown
        menu = ("Table", "show_rows", [(name, name.capitalize()) for name in _COLUMNS], shown)
        self.publish(view=TableMenus(charts={"layers": _CHART}, chart="layers", menus=[menu], hasNodes=True))
        self.show_page(0)

    @action
    def choose_node(self, name: str) -> None:
        self.graph_viewer.selection = name

    @action
    def choose_row(self, row: int) -> None:
        if self._shown in ("layers", "sensitivity") and (name := self.rows()[0]["name"][row]) in self.result.graph:
            self.choose_node(name)


def _headline(result: Verification) -> Headline:
    worst = result.outputs["snr_db"].min(skipna=False)
    speedup_range = f"range {result.speedup_low:.2f}× to {result.speedup_high:.2f}×"
    threads = format_threads(*result.threads)
    cards = [
        Card("Models", "Agree" if result.agrees else "Differ", f"signal-to-noise: {format_snr(worst)}", tooltips.SNR),
        *_prediction_cards(result),
        Card("Speed-up", f"{result.speedup:.2f}×", speedup_range, f"{tooltips.SPEEDUP} {tooltips.PERCENTILE}"),
        Card("Latency", milliseconds(result.after_ms), f"was {milliseconds(result.before_ms)}, on {threads}"),
    ]
    notes = [note for note in result.notes if note not in result.warnings]  # The verdict includes the warnings.
    about = "Before: {} → After: {}".format(*result.names)
    return Headline(about=about, cards=cards, explanation=result.verdict(), notes=notes)


def _prediction_cards(result: Verification) -> Iterator[Card]:
    for metric, before, after, *_ in result.metrics.to_numpy():
        if metric in METRIC_NAMES:
            yield Card(METRIC_NAMES[metric], percent(after), f"was {percent(before)}")
        elif metric == "agreement":
            yield Card("Agreement", percent(after), f"{len(result.changed):,} changed", tooltips.AGREEMENT)


class _ErrorColouring:
    """Colours each box by the lowest signal-to-noise ratio of the layers in it."""

    def __init__(self, layers: pd.DataFrame) -> None:
        self.snr_db = dict(zip(layers["name"], layers["snr_db"].fillna(-math.inf), strict=True))

    def paint(self, boxes: Sequence[Box]) -> tuple[dict[Box, Paint], Legend]:
        legend = [(f"under {db} dB" if db < math.inf else "80 dB or more", colour) for db, colour in _BANDS.items()]
        return {box: self._paint(box) for box in boxes}, legend

    def _paint(self, box: Box) -> Paint:
        if not (own := [self.snr_db[name] for name in box.members if name in self.snr_db]):
            return Paint(NEUTRAL, strength=0.06)
        colour = next(colour for db, colour in _BANDS.items() if min(own) < db)
        return Paint(colour, format_snr(min(own)), 0.3)
