"""The audit viewer: rates, findings, and the bad runs, each of which opens in the stepper."""

from typing import Any

import pandas as pd

from tfexplore.augment.audit.audit import Audit
from tfexplore.timing.charts.figures import as_text, ranking
from tfexplore.viewers.augment.railroad import path_words
from tfexplore.viewers.augment.stepper import Stepper
from tfexplore.viewers.base import action
from tfexplore.viewers.charted import ChartedViewer, Column, finding_views
from tfexplore.viewers.previews import render
from tfexplore.wording import counted, number, percent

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
_BARS = 14


class AuditViewer(ChartedViewer):
    script = "audit"
    pieces = ("headline", "findings", "view", "table")

    def __init__(self, audit: Audit) -> None:
        super().__init__(sort_by="severity")
        self.audit = audit
        self.stepper: Stepper | None = None
        self._findings, self._paths = audit.findings(), audit.by_path()
        outline = audit.pipeline.plan.outline
        self._words = {path: _in_words(list(path_words(outline, choices))) for path, choices in audit.choices.items()}
        self._runs = self._with_trouble(audit.runs)
        self._charts = {kind: title for kind, title in _CHARTS.items() if self._paths[kind].max() > 0}
        self.publish(headline=_headline(audit), findings=finding_views(self._findings, "rate", percent))
        self.choose_chart(next(iter(self._charts), "share"))
        self.turn_to(0)

    def description(self) -> str:
        return f"Audit viewer: {self.audit!r}"

    def preview(self) -> str:
        return render("audit", headline=self.panel.headline, findings=self.panel.findings)

    def rows(self) -> tuple[pd.DataFrame, list[Column]]:
        return self._runs, [column for column in _COLUMNS if self._runs[column.name].notna().any()]

    @action
    def choose_chart(self, kind: str) -> None:
        self.publish(view={"charts": self._charts, "chart": kind})
        self.show_chart(lambda: self._chart_of(kind))

    @action
    def open_run(self, row: int) -> None:
        """Show a row of audit.runs in a stepper below."""
        self._open(self.audit.runs["sample"][row], self.audit.runs["seed"][row])

    @action
    def open_finding(self, index: int) -> None:
        sample, seed = self._findings[["sample", "seed"]].fillna(0).iloc[index]
        self._open(sample, seed)

    def _open(self, sample: Any, seed: Any) -> None:
        if self.stepper:
            self.stepper.close()
        self.stepper = Stepper(self.audit.pipeline, self.audit.samples[sample : sample + 1], int(seed))
        self.children = (self.panel, self._chart, self.stepper)

    def _with_trouble(self, runs: pd.DataFrame) -> pd.DataFrame:
        lost = (runs["boxes_in"] - runs["boxes_out"]).fillna(0) > 0
        troubles = [  # the mildest first
            ("tiny box", runs["boxes_tiny"].fillna(0) > 0),
            ("lost a box", lost),
            ("no box left", lost & (runs["boxes_out"].fillna(1) == 0)),
            (runs["fault"], runs["fault"].notna()),
            (runs["error"], runs["error"].notna()),
        ]
        names = {index: self.audit.samples.name(index) for index in runs["sample"].unique().tolist()}
        table = runs.assign(name=runs["sample"].map(names), words=runs["path"].map(self._words), trouble="", severity=0)
        for severity, (trouble, rows) in enumerate(troubles, start=1):
            table["trouble"] = table["trouble"].mask(rows, trouble)
            table["severity"] = table["severity"].mask(rows, severity)
        return table

    def _chart_of(self, kind: str) -> Any:
        paths = self._paths.nlargest(_BARS, kind)
        rates, low, high = (100 * paths[name] for name in (kind, f"{kind}_low", f"{kind}_high"))
        names = [self._words[path] for path in paths["path"]]
        texts = [f"{as_text(n)}<br>{r:.3g}% of {c:,} runs" for n, r, c in zip(names, rates, paths["runs"], strict=True)]
        errors = {
            "array": (high - rates).tolist(),
            "arrayminus": (rates - low).tolist(),
            "color": "#888",
            "thickness": 1,
        }
        part = f"; the first {_BARS} of {len(self._paths)} paths" if len(self._paths) > _BARS else ""
        title = f"{_CHARTS[kind]} (%), with 95% intervals{part}"
        chart = ranking(names, rates.tolist(), title, error_x=errors, hovertext=texts, marker={"color": "#0072B2"})
        return chart.update_xaxes(range=[0, 1.05 * high.max() if len(high) else 1])


def _in_words(words: list[str]) -> str:
    return "; ".join(word.replace("not: ", "no ").lower() for word in words) or "the only path"


def _headline(audit: Audit) -> dict[str, Any]:
    summary = audit.summary()
    cards = [("Runs", f"{summary['runs']:,}", f"on {counted(len(audit.samples), 'sample')}")]
    for name, title in (
        ("no_box", "No box left"),
        ("boxes_lost", "Boxes lost"),
        ("boxes_tiny", "Left tiny"),
        ("failed", "Failed"),
    ):
        if pd.notna(summary[name]):
            interval = f"{percent(summary[f'{name}_low'])} to {percent(summary[f'{name}_high'])}"
            cards.append((title, percent(summary[name]), interval))
    explanation = pd.notna(summary["min"]) and (
        "Outputs are {height_min:.0f}–{height_max:.0f} high and {width_min:.0f}–{width_max:.0f} wide, "
        + "stretched by up to {stretch_max:.2f}×, " * (summary["stretch_max"] > 1.005)
        + "with values from {min:.3g} to {max:.3g}."
    ).format(**summary)
    return {"about": repr(audit.pipeline)[1:-1], "cards": cards, "explanation": explanation or "", "notes": audit.notes}
