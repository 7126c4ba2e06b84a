"""The viewers that compare two runs, or many runs."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd

from tfexplore.timing.charts.changes import signed
from tfexplore.timing.comparison import ALIGNMENTS, Comparison
from tfexplore.timing.measurements import describe_threads
from tfexplore.timing.runs import Profiles
from tfexplore.utils.formatting import format_count, milliseconds
from tfexplore.viewers.base import action
from tfexplore.viewers.charted import Card, Column, Headline, TableMenus, TableViewer
from tfexplore.viewers.previews import Section, render
from tfexplore.viewers.timing.timings import TOOLTIPS, run_columns

_CHARTS = {"waterfall": "Waterfall", "changes": "Regressions and gains"}
_DIFFERENT_MODELS = "The runs have few node names in common, so they may have measured different models."

_MS = "{:,.3f}".format
_COLUMNS = [
    Column("name", "Name"),
    Column("op", "Op type"),
    Column("presence", "Presence", tooltip="Which runs have this row. 'unlisted' means that a partial log omits it."),
    Column("before_ms", "Before (ms)", _MS),
    Column("after_ms", "After (ms)", _MS),
    Column("delta_ms", "Change (ms)", "{:+,.3f}".format, "After minus before. A negative change is faster."),
]


class ComparisonViewer(TableViewer):
    heading = "Comparison"

    def __init__(self, comparison: Comparison, order_remark: str = "") -> None:
        super().__init__(sort_by="size")
        self._order_remark = order_remark
        self.comparison, self._chart_name, self._presence = comparison, "waterfall", ""
        self._refresh()

    def description(self) -> str:
        return f"Comparison viewer: {self.comparison!r}"

    def caption(self) -> str:
        return " · ".join(filter(None, [super().caption(), self._order_remark]))

    def sections(self) -> list[Section]:
        remark = render("notes", notes=[self._order_remark])
        return [section._replace(html=section.html + remark) for section in super().sections()]

    def figures(self) -> dict[str, Callable[[], Any]]:
        return {title: partial(self.comparison.chart, kind) for kind, title in _CHARTS.items()}

    def rows(self) -> tuple[pd.DataFrame, list[Column]]:
        ops = self.comparison.ops
        ops = ops[ops["presence"] == self._presence] if self._presence else ops
        return ops.assign(size=ops["delta_ms"].abs()), _COLUMNS

    @action
    def choose_chart(self, name: str) -> None:
        self._chart_name = name
        self._refresh()

    @action
    def align_by(self, by: str) -> None:
        self.comparison, self._presence = Comparison(self.comparison.before, self.comparison.after, by), ""
        self._refresh()

    @action
    def swap(self) -> None:
        comparison, self._order_remark = self.comparison, ""
        self.comparison, self._presence = Comparison(comparison.after, comparison.before, comparison.by), ""
        self._refresh()

    @action
    def show_rows(self, presence: str) -> None:
        self._presence = presence
        self._refresh()

    def _refresh(self) -> None:
        comparison, counts = self.comparison, self.comparison.ops["presence"].value_counts()
        before, after = comparison.before, comparison.after
        pairs = {"Latency": (before.latency_ms, after.latency_ms), "Op time": (before.op_time_ms, after.op_time_ms)}
        cards = [
            Card(f"{title} change", signed(new - old), f"{milliseconds(old)} → {milliseconds(new)}", TOOLTIPS[title])
            for title, (old, new) in pairs.items()
            if old is not None and new is not None
        ]
        cards += [
            Card(what.capitalize(), f"{counts.get(what, 0):,}", f"{ALIGNMENTS[comparison.by]}s")
            for what in ("added", "removed")
        ]
        about = f"Before: {before.name} → After: {after.name}"
        menus = [
            ("Alignment", "align_by", [(key, f"Align by {title}") for key, title in ALIGNMENTS.items()], comparison.by),
            ("Rows", "show_rows", [("", "All rows"), *((n, f"Only {n}") for n in counts.index)], self._presence),
        ]
        warnings = [] if comparison.is_same_model else [_DIFFERENT_MODELS]
        buttons = [("Swap before and after", "swap")]
        self.publish(
            headline=Headline(
                about=about, cards=cards, explanation=comparison.verdict(), notes=comparison.notes, warnings=warnings
            ),
            view=TableMenus(
                charts=_CHARTS, chart=self._chart_name, menus=menus, buttons=buttons, remark=self._order_remark
            ),
        )
        self.show_chart(lambda: comparison.chart(self._chart_name))
        self.show_page(0)


class TrendViewer(TableViewer):
    heading = "Runs"

    def __init__(self, profiles: Profiles) -> None:
        super().__init__(sort_by="latency_ms")
        self.profiles, self._table = profiles, profiles.table()
        timed = sorted((run for run in profiles if run.latency_ms), key=lambda run: run.latency_ms or 0)
        ends = zip(("Fastest", "Slowest"), timed[:1] + timed[-1:], strict=False)
        cards = [
            Card(title, milliseconds(run.latency_ms or 0), f"{run.name}, {describe_threads(run.settings)}")
            for title, run in ends
        ]
        about = format_count(len(profiles), "run")
        self.publish(headline=Headline(about=about, cards=cards, explanation="", notes=profiles.notes[:5]))
        self.choose_chart(profiles.main_setting)
        self.show_page(0)

    def description(self) -> str:
        return f"Trend viewer: {format_count(len(self.profiles), 'run')}"

    def figures(self) -> dict[str, Callable[[], Any]]:
        return {"Latency": self.profiles.chart}

    def rows(self) -> tuple[pd.DataFrame, list[Column]]:
        return self._table, run_columns(self.profiles)

    @action
    def choose_chart(self, setting: str) -> None:
        names = [*self.profiles.settings[:4], self.profiles.main_setting, "run"]
        charts = {name: f"By {name.replace('_', ' ')}" for name in names}
        self.publish(view=TableMenus(charts=charts, chart=setting, menus=[]))
        self.show_chart(lambda: self.profiles.chart(setting))
