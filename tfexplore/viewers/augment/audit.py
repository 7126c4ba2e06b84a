"""The audit viewer: rates, findings, and the bad runs, each of which opens in the stepper."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import pandas as pd

from tfexplore.augment.audit.audit import Audit
from tfexplore.augment.loading import load_pipeline
from tfexplore.augment.pipeline import Pipeline
from tfexplore.errors import TfExploreError
from tfexplore.timing.charts.figures import as_text, ranking
from tfexplore.utils.formatting import number, percent
from tfexplore.viewers.augment.railroad import path_words
from tfexplore.viewers.augment.state import PathWord
from tfexplore.viewers.augment.stepper import Stepper
from tfexplore.viewers.base import action
from tfexplore.viewers.charted import ChartedViewer, ChartMenu, Column, Headline, finding_views
from tfexplore.viewers.previews import render

_CHARTS = {
    "no_box": "Runs with no box left",
    "boxes_lost": "Boxes lost",
    "failed": "Failed runs",
    "share": "Paths taken",
}
_COLUMNS = [
    Column("name", "Sample"),
    Column("words", "Path"),
    Column("trouble", "Trouble"),
    Column("boxes_in", "Boxes in", str),
    Column("boxes_out", "out", str),
    Column("height", "Height", str),
    Column("width", "Width", str),
    Column("min", "Min", number),
    Column("max", "Max", number),
]
_MOST_READ_FOR_NAMES = 2000
_BARS = 14


class AuditViewer(ChartedViewer):
    script, heading = "audit", "Audit"
    pieces = ("headline", "findings", "view", "table")

    def __init__(self, audit: Audit) -> None:
        super().__init__(sort_by="severity")
        self.audit, self._pipeline = audit, load_pipeline(audit.pipeline)
        self.stepper: Stepper | None = None
        self._findings, self._paths = audit.findings(), audit.by_path()
        outline = audit.pipeline.plan.outline
        self._words = {path: _in_words(path_words(outline, picks)) for path, picks in audit.picks.items()}
        self._runs = self._with_trouble(audit.runs)
        self._charts = {name: title for name, title in _CHARTS.items() if self._paths[name].max() > 0}
        self.publish(headline=_headline(audit, self._pipeline), findings=finding_views(self._findings, "rate", percent))
        self.choose_chart(next(iter(self._charts), "share"))
        self.turn_to(0)

    def description(self) -> str:
        return f"Audit viewer: {self.audit!r}"

    def preview(self) -> str:
        return render("audit", headline=self.panel.headline, findings=self.panel.findings)

    def figures(self) -> dict[str, Callable[[], Any]]:
        return {title: partial(self._chart_of, name) for name, title in self._charts.items()}

    def rows(self) -> tuple[pd.DataFrame, list[Column]]:
        return self._runs, [column for column in _COLUMNS if self._runs[column.name].notna().any()]

    @action
    def choose_chart(self, name: str) -> None:
        self.publish(view=ChartMenu(charts=self._charts, chart=name))
        self.show_chart(lambda: self._chart_of(name))

    @action
    def open_run(self, row: int) -> None:
        """Show a row of audit.runs in a stepper below."""
        self._open(self.audit.runs["sample"][row], self.audit.runs["seed"][row])

    @action
    def open_finding(self, index: int) -> None:
        finding = self.audit.found[index]
        if finding.shown_by is None:
            self._open(0, 0).show_proof(finding)
        else:
            self._open(*finding.shown_by[["sample", "seed"]].iloc[0])

    def _open(self, sample: Any, seed: Any) -> Stepper:
        if self.stepper:
            self.stepper.close()
        self.stepper = Stepper(self._pipeline, self.audit.samples, int(seed), first=int(sample))
        self.children = (self.panel, self._chart, self.stepper)
        return self.stepper

    def _with_trouble(self, runs: pd.DataFrame) -> pd.DataFrame:
        lost = (runs["boxes_in"] - runs["boxes_out"]).fillna(0) > 0
        troubles = [  # the mildest first
            ("tiny box", runs["boxes_tiny"].fillna(0) > 0),
            ("lost a box", lost),
            ("no box left", lost & (runs["boxes_out"].fillna(1) == 0)),
            (runs["fault"], runs["fault"].notna()),
            (runs["error"], runs["error"].notna()),
        ]
        samples = self.audit.samples
        name_of = samples.title if len(samples) <= _MOST_READ_FOR_NAMES else samples.name
        names = {index: name_of(index) for index in runs["sample"].unique().tolist()}
        table = runs.assign(name=runs["sample"].map(names), words=runs["path"].map(self._words), trouble="", severity=0)
        for severity, (trouble, rows) in enumerate(troubles, start=1):
            table["trouble"] = table["trouble"].mask(rows, trouble)
            table["severity"] = table["severity"].mask(rows, severity)
        return table

    def _chart_of(self, measure: str) -> Any:
        if self._paths.empty:
            raise TfExploreError("No run was finished, so there is nothing to chart.")
        paths = self._paths.nlargest(_BARS, measure)
        rates, low, high = (100 * paths[name] for name in (measure, f"{measure}_low", f"{measure}_high"))
        names = [self._words[path] for path in paths["path"]]
        texts = [f"{as_text(n)}<br>{r:.3g}% of {c:,} runs" for n, r, c in zip(names, rates, paths["runs"], strict=True)]
        errors = {
            "array": (high - rates).tolist(),
            "arrayminus": (rates - low).tolist(),
            "color": "#888",
            "thickness": 1,
        }
        part = f"; the first {_BARS} of {len(self._paths)} paths" if len(self._paths) > _BARS else ""
        title = f"{_CHARTS[measure]} (%), with 95% intervals{part}"
        chart = ranking(names, rates.tolist(), title, error_x=errors, hovertext=texts, marker={"color": "#0072B2"})
        return chart.update_xaxes(range=[0, 1.05 * high.max()])


def _in_words(words: Iterable[PathWord]) -> str:
    texts = (f"no {word['text']}" if word["isSkipped"] else word["text"] for word in words)
    return "; ".join(texts).lower() or "the only path"


def _headline(audit: Audit, pipeline: Pipeline) -> Headline:
    summary = audit.summary()
    cards = [("Runs", f"{summary['runs']:,}", f"on {audit.coverage}")]
    for name, title in (
        ("no_box", "No box left"),
        ("boxes_lost", "Boxes lost"),
        ("boxes_tiny", "Left tiny"),
        ("failed", "Failed"),
    ):
        if pd.notna(summary[name]):
            interval = f"{percent(summary[f'{name}_low'])} to {percent(summary[f'{name}_high'])}"
            cards.append((title, percent(summary[name]), interval))
    return Headline(about=pipeline.description, cards=cards, explanation=_about_outputs(summary), notes=audit.notes)


def _about_outputs(summary: dict[str, Any]) -> str:
    if pd.isna(summary["min"]):
        return ""
    text = "Outputs are {height_min:.0f}–{height_max:.0f} high and {width_min:.0f}–{width_max:.0f} wide, "
    if summary["stretch_max"] > 1.005:
        text += "stretched by up to {stretch_max:.2f}×, "
    return (text + "with values from {min:.3g} to {max:.3g}.").format(**summary)
