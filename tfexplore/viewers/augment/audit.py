"""The audit viewer, which shows rates, findings and runs. A click opens a run in the stepper."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import pandas as pd

from tfexplore.augment.audit.audit import Audit
from tfexplore.augment.audit.changes import MEASURES, RATES
from tfexplore.augment.checks.boxes import TINY_PIXELS
from tfexplore.augment.loading import load_pipeline
from tfexplore.augment.pipeline import Pipeline
from tfexplore.errors import TfExploreError
from tfexplore.timing.charts.figures import as_text, error_bars, ranking
from tfexplore.utils.formatting import number, percent
from tfexplore.viewers.augment.accuracy import accuracy_cards, accuracy_chart
from tfexplore.viewers.augment.railroad import path_words
from tfexplore.viewers.augment.state import PathWord
from tfexplore.viewers.augment.stepper import Stepper
from tfexplore.viewers.augment.views import has_run_to_show
from tfexplore.viewers.base import action
from tfexplore.viewers.charted import Card, ChartedViewer, ChartMenu, Column, Headline
from tfexplore.viewers.findings import finding_views

_CHARTS = {name: MEASURES[name] for name in ("no_box", "boxes_lost", "failed")} | {"share": "Paths taken"}
_COLUMNS = [
    Column("name", "Sample"),
    Column("words", "Path", tooltip="The options that the run took at the pipeline's decisions"),
    Column("problem", "Problem"),
    Column("accuracy", "Accuracy", percent, "The model's accuracy on the result of this run"),
    Column("boxes_in", "Boxes in", str, "The number of boxes before augmentation"),
    Column("boxes_out", "Boxes out", str, "The number of boxes after augmentation"),
    Column("height", "Height (px)", str),
    Column("width", "Width (px)", str),
    Column("min", "Min value", number, "The lowest pixel value in the result"),
    Column("max", "Max value", number, "The highest pixel value in the result"),
]
_TOOLTIPS = {
    "boxes_lost": "The share of the input boxes that are missing from the result. Lower is better.",
    "no_box": "The share of the runs in which every box was lost. It should be close to 0%.",
    "boxes_tiny": f"The share of the input boxes that shrank to under {TINY_PIXELS} pixels across. Lower is better.",
    "failed": "The share of the runs that ended with an error. It should be 0%.",
}
_MAX_TITLED_SAMPLES = 2000  # Getting a sample's title may read it, so larger data sets use plain names.
_BARS = 14


class AuditViewer(ChartedViewer):
    script, heading = "audit", "Audit"

    def __init__(self, audit: Audit) -> None:
        super().__init__(sort_by="severity")
        self.audit, self._pipeline = audit, load_pipeline(audit.pipeline)
        self.stepper: Stepper | None = None
        self._paths = audit.by_path()
        outline = audit.pipeline.plan.outline
        self._words = {path: _in_words(path_words(outline, picks)) for path, picks in audit.picks.items()}
        self._runs = self._with_problems(audit.runs)
        self._charts = {"accuracy": "Accuracy by step"} if audit.scored else {}
        self._charts |= {name: title for name, title in _CHARTS.items() if self._paths[name].max() > 0}
        findings = finding_views(audit.found, partial(has_run_to_show, self._pipeline))
        self.publish(headline=_headline(audit, self._pipeline), findings=findings)
        self.choose_chart(next(iter(self._charts), "share"))
        self.show_page(0)

    def description(self) -> str:
        return f"Audit viewer: {self.audit!r}"

    def preview(self) -> str:
        return super().preview() + (self.stepper.preview() if self.stepper else "")

    def figures(self) -> dict[str, Callable[[], Any]]:
        return {title: partial(self._chart_of, name) for name, title in self._charts.items()}

    def rows(self) -> tuple[pd.DataFrame, list[Column]]:
        return self._runs, [
            each for each in _COLUMNS if each.name in self._runs and self._runs[each.name].notna().any()
        ]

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
        if finding.evidence.sample is None:
            self._open(0, 0).show_example(finding)
        else:
            self._open(finding.evidence.sample, finding.evidence.seed).go_to_node(finding.node)

    def _open(self, sample: Any, seed: Any) -> Stepper:
        if self.stepper:
            self.stepper.close()
        model = self.audit.scored.model.graph if self.audit.scored else None
        self.stepper = Stepper(self._pipeline, self.audit.samples, int(seed), first=int(sample), model=model)
        self.children = (self.panel, self.stepper)
        return self.stepper

    def _with_problems(self, runs: pd.DataFrame) -> pd.DataFrame:
        lost = (runs["boxes_in"] - runs["boxes_out"]).fillna(0) > 0
        problems = [  # These are in order of increasing severity.
            ("a box became too small", runs["boxes_tiny"].fillna(0) > 0),
            ("some boxes were lost", lost),
            ("all boxes were lost", lost & (runs["boxes_out"].fillna(1) == 0)),
            (runs["fault"], runs["fault"].notna()),
            (runs["error"], runs["error"].notna()),
        ]
        samples = self.audit.samples
        name_of = samples.title if len(samples) <= _MAX_TITLED_SAMPLES else samples.name
        names = {index: name_of(index) for index in runs["sample"].unique().tolist()}
        table = runs.assign(name=runs["sample"].map(names), words=runs["path"].map(self._words), problem="", severity=0)
        for severity, (problem, rows) in enumerate(problems, start=1):
            table["problem"] = table["problem"].mask(rows, problem)
            table["severity"] = table["severity"].mask(rows, severity)
        return table

    def _chart_of(self, measure: str) -> Any:
        if self._paths.empty:
            raise TfExploreError("No run finished, so there is nothing to chart.")
        if measure == "accuracy" and self.audit.scored:
            return accuracy_chart(self.audit.accuracy(), self.audit.scored.model.metric)
        paths = self._paths.nlargest(_BARS, measure)
        rates, low, high = (100 * paths[name] for name in (measure, f"{measure}_low", f"{measure}_high"))
        names = [self._words[path] for path in paths["path"]]
        texts = [f"{as_text(n)}<br>{r:.3g}% of {c:,} runs" for n, r, c in zip(names, rates, paths["runs"], strict=True)]
        errors = error_bars(rates, low, high)
        part = f"; the top {_BARS} of {len(self._paths)} paths" if len(self._paths) > _BARS else ""
        title = f"{_CHARTS[measure]} (%), with 95% confidence intervals{part}"
        chart = ranking(names, rates.tolist(), title, error_x=errors, hovertext=texts, marker={"color": "#0072B2"})
        return chart.update_xaxes(range=[0, 1.05 * high.max()])


def _in_words(words: Iterable[PathWord]) -> str:
    texts = (f"no {word['text']}" if word["isSkipped"] else word["text"] for word in words)
    return "; ".join(texts).lower() or "the only path"


def _headline(audit: Audit, pipeline: Pipeline) -> Headline:
    summary = audit.summary()
    cards = [Card("Runs", f"{summary['runs']:,}", f"on {audit.coverage}")]
    cards += accuracy_cards(audit.accuracy(), audit.scored.model.metric) if audit.scored else []
    for name in (name for name in RATES if pd.notna(summary[name])):
        rate, low, high = (percent(summary[name + suffix]) for suffix in ("", "_low", "_high"))
        tooltip = f"{_TOOLTIPS[name]} The range is the 95% confidence interval (CI)."
        cards.append(Card(MEASURES[name], rate, f"95% CI: {low} to {high}", tooltip))
    return Headline(about=pipeline.description, cards=cards, explanation=_about_outputs(summary), notes=audit.notes)


def _about_outputs(summary: dict[str, Any]) -> str:
    if pd.isna(summary["min"]):
        return ""
    text = "The results are {height_min:.0f}–{height_max:.0f} pixels high and {width_min:.0f}–{width_max:.0f} wide, "
    if summary["stretch_max"] > 1.005:  # A smaller stretch would be displayed as 1.00.
        text += "with the aspect ratio changed by up to {stretch_max:.2f}×, "
    return (text + "and have pixel values from {min:.3g} to {max:.3g}.").format(**summary)
