"""The Profile: one run's timings, whatever produced them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean, pstdev
from typing import Any, NamedTuple

import pandas as pd

from tfexplore.files import PathLike, write_atomically
from tfexplore.graph.readers import load_graph
from tfexplore.timing import tables
from tfexplore.timing.findings import findings_of
from tfexplore.timing.summary import Summary, summarize
from tfexplore.wording import counted, milliseconds, percent


class Spread(NamedTuple):
    """Statistics of repeated runs."""

    runs: int
    mean_ms: float
    std_ms: float | None = None
    min_ms: float | None = None
    max_ms: float | None = None

    @classmethod
    def of(cls, times_ms: list[float]) -> Spread:
        return cls(len(times_ms), fmean(times_ms), pstdev(times_ms), min(times_ms), max(times_ms))


@dataclass(eq=False, repr=False)
class Profile:
    """`ops` has a row per node: name, op, scope, start_ms, time_ms, calls, call_ms, memory_bytes, share.

    Times are per inference. What was not measured is missing, never zero.
    """

    name: str
    ops: pd.DataFrame = field(default_factory=lambda: tables.ops_table([], [], None))
    op_time_ms: float | None = None  # of all nodes, listed or not
    complete: bool = False
    node_count: int | None = None
    iterations: int | None = None  # behind the per-op figures
    latency_ms: float | None = None
    spread: Spread | None = None  # of the latency
    profiled_latency_ms: float | None = None  # where the ops were timed in a pass of their own
    warmup_ms: float | None = None  # the first inference
    settings: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    subgraphs: dict[str, Profile] = field(default_factory=dict)
    op_types: pd.DataFrame | None = None  # the producer's own sums, which cover unlisted nodes too
    is_filtered: bool = False

    def __repr__(self) -> str:
        latency = "" if self.latency_ms is None else f"latency {milliseconds(self.latency_ms)}, "
        partial = "" if self.complete or self.ops.empty else " (partial)"
        return f"<Profile {self.name!r}: {latency}{counted(len(self.ops), 'node')}{partial}>"

    @property
    def unlisted_ms(self) -> float:
        """The op time that no row accounts for, in a partial table."""
        if self.complete or self.is_filtered or self.op_time_ms is None:
            return 0.0
        return max(0.0, self.op_time_ms - float(self.ops["time_ms"].sum()))

    def by_op(self) -> pd.DataFrame:
        """A row per op type: op, count, time_ms, share."""
        if not self.complete and not self.is_filtered and self.op_types is not None:
            return self.op_types.copy()
        return tables.totals(self.ops, self.ops["op"])

    def by_scope(self, depth: int = 1) -> pd.DataFrame:
        """A row per name scope, cut to `depth` levels: scope, count, time_ms, share."""
        return tables.totals(self.ops, tables.scope_at(self.ops, depth))

    def filter(self, pattern: str = "", op: str | Sequence[str] = "", scope: str = "") -> Profile:
        """The rows that match. Their shares stay shares of the whole run."""
        if not (pattern or op or scope):
            return self
        return replace(self, ops=tables.select(self.ops, pattern, op, scope), is_filtered=True)

    def chart(self, kind: str = "op") -> Any:
        """A Plotly figure: "op", "nodes", "scope", "timeline" or "memory"."""
        from tfexplore.timing.charts.profile import chart  # Plotly is slow to import, and tables do not need it

        return chart(self, kind)

    def findings(self, graph: object = None) -> pd.DataFrame:
        """What to look at, by the time at stake: rule, time_ms, nodes, message, remedy."""
        return findings_of(self, None if graph is None else load_graph(graph))

    def summary(self) -> Summary:
        return summarize(self)

    def save(self, path: PathLike) -> Path:
        """Write a Chrome trace, which load_profile reads back whole; or, if the name ends in .csv, `ops` alone."""
        from tfexplore.timing.saving import as_csv, as_trace  # which builds Profiles

        return write_atomically(path, as_csv(self.ops) if Path(path).suffix.lower() == ".csv" else as_trace(self))

    def explanation(self) -> str:
        """Why the op time differs from the latency."""
        latency, profiled, total = self.latency_ms, self.profiled_latency_ms, self.op_time_ms
        if total is None:
            return ""
        if not latency:
            return "The file gives no wall time. Op time adds up every node, even those that ran side by side."
        wall = profiled or latency
        sentences = []
        if profiled and profiled > 1.01 * latency:
            sentences.append(
                f"Ops were timed in a separate pass, which profiling slowed by {percent(profiled / latency - 1)} "
                f"to {milliseconds(profiled)}."
            )
        if total > 1.02 * wall:
            sentences.append(
                f"Op time exceeds the latency because nodes overlap: their durations are added up, but on average "
                f"{total / wall:.2f} run side by side."
            )
        elif total < 0.9 * wall:
            sentences.append(
                f"Ops explain {percent(total / wall)} of the wall time; the rest passes between or around them."
            )
        return " ".join(sentences) or "Op time and latency agree: the nodes ran one after another."
