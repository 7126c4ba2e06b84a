"""The viewer for one profile."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypedDict

import pandas as pd

from tfexplore.timing.findings import findings_of
from tfexplore.timing.findings.measurement import MEASUREMENT_RULES
from tfexplore.timing.linking import Link
from tfexplore.timing.measurements import INPUT_PIPELINE, Unit, describe_threads
from tfexplore.timing.profile import Profile
from tfexplore.timing.runs import Profiles
from tfexplore.timing.saving import as_csv, as_trace
from tfexplore.utils.formatting import format_count, format_si, milliseconds, number, percent
from tfexplore.viewers.base import action
from tfexplore.viewers.charted import Card, ChartedViewer, ChartMenu, Column, Headline
from tfexplore.viewers.findings import finding_views
from tfexplore.viewers.previews import Section

_COMMON_CHARTS = {"op": "By op type", "nodes": "Slowest nodes"}
_MODEL_CHARTS = _COMMON_CHARTS | {"scope": "Scopes", "timeline": "Timeline", "memory": "Memory"}
_INPUT_CHARTS = {"steps": "Steps"} | _COMMON_CHARTS
_COLUMNS = [
    Column("name", "Node"),
    Column("op", "Op type"),
    Column("kernel", "Kernel", tooltip="The delegate kernel that ran this node."),
    Column("time_ms", "Time (ms)", "{:,.3f}".format, "The time of all calls of this node in one inference or step."),
    Column("share", "Share", "{:.2%}".format, "This node's share of the total op time."),
    Column("calls", "Calls", number, "How many times this node runs in one inference or step, on average."),
    Column(
        "start_ms", "Start (ms)", "{:,.3f}".format, "When this node starts, from the start of the inference or step."
    ),
    Column("memory_bytes", "Memory", lambda size: format_si(size, "B"), "The memory that the latest call allocated."),
    Column("gflop_per_s", "GFLOP/s", "{:,.1f}".format, "Billions of operations per second. Higher is better."),
]
TOOLTIPS = {
    "Input rate": "The elements that the data set produces per second. This should exceed what the model consumes.",
    "Latency": "The mean wall time of one inference, step or element. The ± figure is the standard deviation.",
    "Op time": "The sum of the times of all nodes. It exceeds the latency when nodes run in parallel.",
    "Device busy": "The time per step in which the device runs a kernel or a copy. Close to 100% is best.",
    "Device idle": "The time per step in which the device waits for the host. Close to 0% is best.",
    "Partitions": "The number of separate parts of the model that the delegate runs. One partition is best.",
    "Critical path": "The slowest chain of dependent nodes. Running nodes in parallel cannot shorten it.",
}
_MAX_MENU_ITEMS = 200


class RowFilter(TypedDict):
    pattern: str
    op: str
    scope: str
    label: str  # the name of the finding or selection that chose the rows


class TimingsView(ChartMenu):
    filter: RowFilter
    amount: str


class FilterChoices(TypedDict):
    op: list[str]
    scope: list[str]
    subgraphs: list[str]
    subgraph: str
    runs: list[str]  # the titles of the runs, if the log has several
    run: int
    hasStarts: bool


class TimingsViewer(ChartedViewer):
    """Shows a profile's charts and table. One filter applies to all of them."""

    script = "timings"
    pieces = (*ChartedViewer.pieces, "choices")

    def __init__(self, profile: Profile, link: Link | None = None) -> None:
        super().__init__(sort_by="time_ms")
        self.run, self.link, self._chart_name = profile, link, ""
        self._runs = Profiles(profile.siblings)
        self.show_subgraph("")

    def description(self) -> str:
        return f"Timings viewer: {self.profile!r}"

    def caption(self) -> str:
        labels = {"pattern": "names that match {!r}", "op": "op type {}", "scope": "scope {}", "label": "{}"}
        filters = [labels[name].format(value) for name, value in self._filter.items() if value]
        return " · ".join(filter(None, [super().caption(), *filters, self.panel.view["amount"]]))

    def sections(self) -> list[Section]:
        return [section._replace(title=f"Timings: {self.profile.name}") for section in super().sections()]

    def figures(self) -> dict[str, Callable[[], Any]]:
        return {title: partial(self._chart, kind) for kind, title in self._charts.items()}

    @property
    def selection(self) -> pd.DataFrame:
        """The rows that match the current filter."""
        return self._filtered.ops.copy()

    @property
    def _lists_runs(self) -> bool:
        """Whether the table has the file's runs, because this run has no nodes to list."""
        return bool(self._runs) and self.profile.ops.empty

    def rows(self) -> tuple[pd.DataFrame, list[Column]]:
        if self._lists_runs:
            return self._runs.table(), run_columns(self._runs)
        measured = self.profile.ops.dropna(axis="columns", how="all")
        return self._filtered.ops, [column for column in _COLUMNS if column.name in measured and len(measured)]

    @action
    def show_run(self, index: int) -> None:
        """Show another run from the same log."""
        self.run = self._runs[index]
        self.link = self.link and Link(self.link.graph, self.run)
        self.show_subgraph("")

    @action
    def show_subgraph(self, name: str) -> None:
        """Show one of the run's `subgraphs`, or the main table if `name` is empty."""
        link = self._shown_link = None if name else self.link
        profile = self.profile = replace(self.run, ops=link.ops) if link else self.run.subgraphs.get(name, self.run)
        if delegation := profile.delegation:
            kernels = dict.fromkeys(delegation.fallback, "not delegated") | delegation.kernels
            profile = self.profile = replace(profile, ops=profile.ops.assign(kernel=profile.ops["name"].map(kernels)))
        self._charts = _charts_of(profile, has_other_runs=bool(self._runs))
        if self._chart_name not in self._charts:
            self._chart_name = next(iter(self._charts))
        findings = findings_of(profile, link.graph if link and link.is_same_model else None)
        # Problems that slow down every inference are listed before problems with the measurement.
        self._findings = sorted(findings, key=lambda finding: finding.rule in MEASUREMENT_RULES)
        choices = FilterChoices(
            op=profile.by_op()["op"].head(_MAX_MENU_ITEMS).tolist(),
            scope=profile.by_scope()["scope"].head(_MAX_MENU_ITEMS).tolist(),
            subgraphs=list(self.run.subgraphs),
            subgraph=name,
            runs=[_run_title(number, self._runs) for number in range(len(self._runs))],
            run=next((number for number, run in enumerate(self._runs) if run is self.run), 0),
            hasStarts=bool(profile.ops["start_ms"].notna().any()),
        )
        self.publish(
            headline=headline(profile, link),
            findings=finding_views(self._findings, lambda each: each.nodes),
            choices=choices,
        )
        self.filter()

    @action
    def filter(self, pattern: str = "", op: str = "", scope: str = "") -> None:
        """Show only the matching rows. The arguments are the same as for `Profile.filter`."""
        self._show_filtered(self.profile.filter(pattern, op, scope), pattern=pattern, op=op, scope=scope)

    def show_nodes(self, names: Collection[str], label: str) -> None:
        ops = self.profile.ops
        self._show_filtered(replace(self.profile, ops=ops[ops["name"].isin(names)], is_filtered=True), label=label)

    @action
    def open_finding(self, index: int) -> None:
        finding = self._findings[index]
        if nodes := list(finding.nodes):
            if not self.profile.ops["name"].isin(nodes).any():  # The finding is about the model's input pipeline.
                self.show_subgraph(INPUT_PIPELINE)
            self._chart_name = "nodes"
            self.show_nodes(nodes, finding.rule)
            self._select_in_graph(nodes)

    @action
    def choose_node(self, name: str) -> None:
        self.show_nodes([name], "selection")
        self._select_in_graph([name])

    @action
    def choose_row(self, row: int) -> None:
        if self._lists_runs:
            self.show_run(row)
        else:
            self.choose_node(self.profile.ops["name"][row])

    def follow(self, nodes: list[str], function: str | None) -> None:
        if self._shown_link and (names := self._shown_link.rows_of(nodes, function)):
            self.show_nodes(names, "selection")
        elif self._filter["label"]:
            self.filter()

    def _select_in_graph(self, names: list[str]) -> None:
        if self._shown_link:
            self.on_select(*self._shown_link.nodes_of(names))

    @action
    def choose_chart(self, kind: str) -> None:
        self._chart_name, ops = kind, self._filtered.ops
        time, share = milliseconds(ops["time_ms"].sum()), percent(ops["share"].sum())
        amount = f"{format_count(len(ops), 'node')} · {time} · {share} of op time" if len(self.profile.ops) else ""
        self.publish(view=TimingsView(filter=self._filter, charts=self._charts, chart=kind, amount=amount))
        self.show_chart(partial(self._chart, kind))

    def _chart(self, kind: str) -> Any:
        return self._runs.chart() if kind == "runs" else self._filtered.chart(kind)

    @action
    def download(self, file_format: str) -> None:
        if file_format == "csv":
            self.offer_download(f"{self.profile.name}.csv", as_csv(self.rows()[0]), "text/csv")
        else:
            self.offer_download(f"{self.profile.name}.trace.json", as_trace(self._filtered), "application/json")

    def _show_filtered(
        self, filtered: Profile, pattern: str = "", op: str = "", scope: str = "", label: str = ""
    ) -> None:
        self._filtered, self._filter = filtered, RowFilter(pattern=pattern, op=op, scope=scope, label=label)
        self.choose_chart(self._chart_name)
        self.show_page(0)


def _charts_of(profile: Profile, has_other_runs: bool) -> dict[str, str]:
    runs = {"runs": "All runs"} if has_other_runs else {}
    if not profile.ops.empty:
        return (_MODEL_CHARTS if profile.unit is Unit.INFERENCE else _INPUT_CHARTS) | runs
    if runs and profile.by_op().empty:
        return runs
    return {"op": _COMMON_CHARTS["op"]} | runs  # Without any per-op times, this tab says why there are none.


def run_columns(runs: Profiles) -> list[Column]:
    ms = "{:,.3f}".format
    columns = [
        Column("run", "Run"),
        *(Column(name, name) for name in runs.settings[:4]),
        Column("latency_ms", "Latency (ms)", ms, TOOLTIPS["Latency"]),
        Column("std_ms", "Std. dev. (ms)", ms, "The standard deviation of the latency. Lower is more stable."),
        Column("op_time_ms", "Op time (ms)", ms, TOOLTIPS["Op time"]),
    ]
    measured = runs.table().dropna(axis="columns", how="all")
    return [column for column in columns if column.name in measured]


def headline(profile: Profile, link: Link | None = None) -> Headline:
    """Return the main figures of a profile, for the top of the viewer."""
    cards = [Card(title, value, remark, TOOLTIPS.get(title, "")) for title, value, remark in _figures(profile, link)]
    shown = ("graph", "input_shapes", "element", "delegate")
    settings = [f"{key.replace('_', ' ')}: {profile.settings[key]}" for key in shown if key in profile.settings]
    about = " · ".join([profile.name, *settings, describe_threads(profile.settings)])
    return {"about": about, "cards": cards, "explanation": profile.explanation(), "notes": profile.notes}


def _figures(profile: Profile, link: Link | None) -> Iterator[tuple[str, str, str]]:
    """Yield the title, value and remark of each figure that the profile has."""
    if rate := profile.elements_per_s:
        yield "Input rate", f"{number(rate)} per second", "elements (batches, if batched)"
    if profile.latency_ms is not None:
        spread = profile.spread
        deviation = f"± {milliseconds(spread.std_ms)}, " if spread and spread.std_ms else ""
        remark = f"{deviation}{format_count(spread.runs, 'run')}" if spread else f"mean per {profile.unit_name}"
        yield "Latency", milliseconds(profile.latency_ms), remark
    if profile.op_time_ms is not None:
        yield "Op time", milliseconds(profile.op_time_ms), "sum of all nodes"
    if (device := profile.device) and (step_ms := device.busy_ms + device.idle_ms):
        yield "Device busy", milliseconds(device.busy_ms), f"{percent(device.busy_ms / step_ms)} of a step"
        yield "Device idle", milliseconds(device.idle_ms), f"{percent(device.idle_ms / step_ms)} of a step"
    if delegation := profile.delegation or (link and link.delegation):
        remark = f"{format_count(len(delegation.fallback), 'op')} not delegated"
        yield "Partitions", str(len(delegation.partitions)), remark
    if len(profile.ops):
        types = format_count(profile.ops["op"].nunique(), "op type")
        yield "Nodes", f"{len(profile.ops):,}", types if profile.complete else "listed in a partial table"
    if profile.warmup_ms is not None:
        yield f"First {profile.unit_name}", milliseconds(profile.warmup_ms), "warm-up"
    if link and len(path := link.critical_path):
        yield "Critical path", milliseconds(path["time_ms"].sum()), "slowest chain of nodes"


def _run_title(index: int, runs: Sequence[Profile]) -> str:
    latency = runs[index].latency_ms
    return f"Run {index + 1} of {len(runs)}" + (f": {milliseconds(latency)}" if latency else "")
