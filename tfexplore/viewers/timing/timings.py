"""The timings viewer."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypedDict

import pandas as pd

from tfexplore.timing.findings.measurement import ON_THE_MEASUREMENT
from tfexplore.timing.linking import Link
from tfexplore.timing.measurements import INPUT_PIPELINE, Unit
from tfexplore.timing.profile import Profile
from tfexplore.timing.saving import as_csv, as_trace
from tfexplore.utils.formatting import counted, milliseconds, number, percent, scaled
from tfexplore.viewers.base import action
from tfexplore.viewers.charted import ChartedViewer, ChartMenu, Column, Headline, finding_views
from tfexplore.viewers.previews import render

_CHART_TITLES = {
    "op": "By op type",
    "nodes": "Slowest nodes",
    "scope": "Scopes",
    "timeline": "Timeline",
    "memory": "Memory",
}
_INPUT_CHART_TITLES = {"steps": "Steps", "op": "By op type", "nodes": "Slowest nodes"}
_COLUMNS = [
    Column("name", "Node"),
    Column("op", "Op"),
    Column("kernel", "Kernel"),
    Column("time_ms", "Time (ms)", "{:,.3f}".format),
    Column("share", "Share", "{:.2%}".format),
    Column("calls", "Calls", number),
    Column("start_ms", "Start (ms)", "{:,.3f}".format),
    Column("memory_bytes", "Memory", lambda size: scaled(size, "B")),
    Column("gflop_per_s", "GFLOP/s", "{:,.1f}".format),
]
_MOST_CHOICES = 200


class RowFilter(TypedDict):
    pattern: str
    op: str
    scope: str
    label: str  # of a finding or a selection that chose the rows


class TimingsView(ChartMenu):
    filter: RowFilter
    amount: str


class FilterChoices(TypedDict):
    op: list[str]
    scope: list[str]
    subgraphs: list[str]
    subgraph: str
    runs: list[str]  # of a log that holds several
    run: int
    hasStarts: bool


class TimingsViewer(ChartedViewer):
    """One filter drives every chart and the table; `selection` holds the rows that pass it."""

    script = "timings"
    pieces = ("headline", "findings", "choices", "view", "table")

    def __init__(self, profile: Profile, link: Link | None = None) -> None:
        super().__init__(sort_by="time_ms")
        self.run, self.link, self._chart_name = profile, link, ""
        self._runs = profile.siblings
        self.show_subgraph("")

    def description(self) -> str:
        return f"Timings viewer: {self.profile!r}"

    def preview(self) -> str:
        types = self.profile.by_op().dropna(subset="time_ms").head(8).to_dict("records")
        return render("timings", headline=self.panel.headline, types=types, findings=self.panel.findings)

    def figures(self) -> dict[str, Callable[[], Any]]:
        return {title: partial(self.profile.chart, kind) for kind, title in self._charts.items()}

    @property
    def selection(self) -> pd.DataFrame:
        """The rows that pass the filter."""
        return self._filtered.ops.copy()

    def rows(self) -> tuple[pd.DataFrame, list[Column]]:
        ops = self._filtered.ops
        return ops, [
            column for column in _COLUMNS if column.name in ops and self.profile.ops[column.name].notna().any()
        ]

    @action
    def show_run(self, index: int) -> None:
        """Another of the runs in the same log."""
        self.run = self._runs[index]
        self.link = self.link and Link(self.link.graph, self.run)
        self.show_subgraph("")

    @action
    def show_subgraph(self, name: str) -> None:
        """One of the run's `subgraphs`, or with "" its main table."""
        link = self._shown_link = None if name else self.link
        profile = self.profile = replace(self.run, ops=link.ops) if link else self.run.subgraphs.get(name, self.run)
        if delegation := profile.delegation:
            kernels = dict.fromkeys(delegation.fallback, "outside the delegate") | delegation.kernels
            profile = self.profile = replace(profile, ops=profile.ops.assign(kernel=profile.ops["name"].map(kernels)))
        self._charts = _CHART_TITLES if profile.unit is Unit.INFERENCE else _INPUT_CHART_TITLES
        if self._chart_name not in self._charts:
            self._chart_name = next(iter(self._charts))
        findings = profile.findings(link.graph if link and link.is_same_model else None)
        # What every inference pays comes before remarks on the measurement.
        self._findings = findings.sort_values(
            "rule", key=lambda rules: rules.isin(ON_THE_MEASUREMENT), kind="stable", ignore_index=True
        )
        choices = FilterChoices(
            op=profile.by_op()["op"].head(_MOST_CHOICES).tolist(),
            scope=profile.by_scope()["scope"].head(_MOST_CHOICES).tolist(),
            subgraphs=list(self.run.subgraphs),
            subgraph=name,
            runs=[_run_title(number, self._runs) for number in range(len(self._runs))],
            run=next((number for number, run in enumerate(self._runs) if run is self.run), 0),
            hasStarts=bool(profile.ops["start_ms"].notna().any()),
        )
        self.publish(
            headline=headline(profile, link),
            findings=finding_views(self._findings, "time_ms", milliseconds),
            choices=choices,
        )
        self.filter()

    @action
    def filter(self, pattern: str = "", op: str = "", scope: str = "") -> None:
        """Show only some rows. `pattern`, `op` and `scope` are as for Profile.filter."""
        self._narrow(self.profile.filter(pattern, op, scope), pattern=pattern, op=op, scope=scope)

    def show_nodes(self, names: Collection[str], label: str) -> None:
        ops = self.profile.ops
        self._narrow(replace(self.profile, ops=ops[ops["name"].isin(names)], is_filtered=True), label=label)

    @action
    def open_finding(self, index: int) -> None:
        if nodes := self._findings["nodes"][index]:
            rule = self._findings["rule"][index]
            if not self.profile.ops["name"].isin(nodes).any():  # so it is on the pipeline that feeds this model
                self.show_subgraph(INPUT_PIPELINE)
            self._chart_name = "nodes"
            self.show_nodes(nodes, rule)
            self._announce(nodes)

    @action
    def choose_node(self, name: str) -> None:
        self.show_nodes([name], "selection")
        self._announce([name])

    @action
    def choose_row(self, row: int) -> None:
        self.choose_node(self.profile.ops["name"][row])

    def follow(self, nodes: list[str], function: str | None) -> None:
        if self._shown_link and (names := self._shown_link.rows_of(nodes, function)):
            self.show_nodes(names, "selection")
        elif self._filter["label"]:
            self.filter()

    def _announce(self, names: list[str]) -> None:
        if self._shown_link:
            self.on_select(*self._shown_link.nodes_of(names))

    @action
    def choose_chart(self, kind: str) -> None:
        self._chart_name, ops = kind, self._filtered.ops
        amount = f"{counted(len(ops), 'node')} · {milliseconds(ops['time_ms'].sum())} · {percent(ops['share'].sum())}"
        self.publish(view=TimingsView(filter=self._filter, charts=self._charts, chart=kind, amount=amount))
        self.show_chart(lambda: self._filtered.chart(kind))

    @action
    def download(self, file_format: str) -> None:
        if file_format == "csv":
            self.offer_download(f"{self.profile.name}.csv", as_csv(self._filtered.ops), "text/csv")
        else:
            self.offer_download(f"{self.profile.name}.trace.json", as_trace(self._filtered), "application/json")

    def _narrow(self, filtered: Profile, pattern: str = "", op: str = "", scope: str = "", label: str = "") -> None:
        self._filtered, self._filter = filtered, RowFilter(pattern=pattern, op=op, scope=scope, label=label)
        self.choose_chart(self._chart_name)
        self.turn_to(0)


def headline(profile: Profile, link: Link | None = None) -> Headline:
    """The figures that lead, each as title, value and remark."""
    cards = []
    if rate := profile.elements_per_s:
        cards.append(("Input", f"{number(rate)} a second", "elements; batches, if it batches"))
    if profile.latency_ms is not None:
        spread = profile.spread
        deviation = f"± {milliseconds(spread.std_ms)}, " if spread and spread.std_ms else ""
        remark = f"{deviation}{counted(spread.runs, 'run')}" if spread else f"mean for each {profile.unit}"
        cards.append(("Latency", milliseconds(profile.latency_ms), remark))
    if profile.op_time_ms is not None:
        cards.append(("Op time", milliseconds(profile.op_time_ms), "all nodes added up"))
    if (device := profile.device) and (step_ms := device.busy_ms + device.idle_ms):
        cards.append(("Device busy", milliseconds(device.busy_ms), f"{percent(device.busy_ms / step_ms)} of a step"))
        cards.append(("Device idle", milliseconds(device.idle_ms), f"{percent(device.idle_ms / step_ms)} of a step"))
    if delegation := profile.delegation or (link and link.delegation):
        cards.append(
            ("Partitions", f"{len(delegation.partitions)}", f"{counted(len(delegation.fallback), 'op')} outside")
        )
    if len(profile.ops):
        listed = counted(profile.ops["op"].nunique(), "op type") if profile.complete else "listed; the table is partial"
        cards.append(("Nodes", f"{len(profile.ops):,}", listed))
    if profile.warmup_ms is not None:
        cards.append((f"First {profile.unit}", milliseconds(profile.warmup_ms), "warm-up"))
    if link and len(path := link.critical_path):
        cards.append(("Critical path", milliseconds(path["time_ms"].sum()), "the costliest chain of nodes"))
    shown = ("graph", "input_shapes", "element", "threads", "delegate")
    settings = [f"{key.replace('_', ' ')} {profile.settings[key]}" for key in shown if key in profile.settings]
    about = " · ".join([profile.name, *settings])
    return {"about": about, "cards": cards, "explanation": profile.explanation(), "notes": profile.notes}


def _run_title(index: int, runs: Sequence[Profile]) -> str:
    latency = runs[index].latency_ms
    return f"Run {index + 1} of {len(runs)}" + (f": {milliseconds(latency)}" if latency else "")
