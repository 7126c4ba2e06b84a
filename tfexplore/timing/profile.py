"""The Profile: one run's timings, whatever produced them."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from tfexplore.files import PathLike, write_atomically
from tfexplore.graph.graph import load_graph
from tfexplore.timing import tables
from tfexplore.timing.findings import findings_of
from tfexplore.timing.measurements import Measurements, Stage, Unit
from tfexplore.timing.saving import as_csv, as_trace
from tfexplore.timing.summary import ProfileSummary, summarize
from tfexplore.utils.formatting import counted, milliseconds, percent


class Profile(Measurements):
    """One run's timings, as `load_profile` or `measure` gives them. What was not measured is missing, never zero.

    Attributes:
        ops: A row per node: name, op, scope, start_ms, time_ms, calls, call_ms, memory_bytes, share.
        latency_ms: The mean wall time of an inference.
        spread: The latency's statistics: runs, mean_ms, std_ms, min_ms, max_ms.
        op_time_ms: All nodes' time in one inference, added up, whether they are listed or not.
        profiled_latency_ms: The latency of the pass in which ops were timed, if that was a pass of its own.
        warmup_ms: The first inference.
        iterations: How many inferences are behind the per-op figures.
        complete: Whether every node has a row.
        fused: For each node that ran inside another's kernel, the node whose row has its time.
        device: For a GPU's capture, each step's busy_ms, idle_ms and waits_ms, and each row's streams and kernels.
        delegation: For a measured TFLite model, its partitions, the fallback nodes between them, and rows' kernels.
        unit: What the times are per: "inference", a data set's "element", or a Pipeline's "run".
        settings: How the run was made, such as threads and delegate.
        subgraphs: Tables that are kept apart from the main one, each a Profile.
        notes: Every repair and caveat.
    """

    path: Path | None = None  # of the file that it was read from, which a saved profile does not store
    siblings: Sequence[Profile] = ()  # every run in that file, if it has several

    def __repr__(self) -> str:
        latency = "" if self.latency_ms is None else f"latency {milliseconds(self.latency_ms)}, "
        partial = "" if self.complete or self.ops.empty else " (partial)"
        return f"<Profile {self.name!r}: {latency}{counted(len(self.ops), 'node')}{partial}>"

    @property
    def stages(self) -> pd.DataFrame:
        """A row per tf.data stage, in order: stage, time_ms (its own, per element), share, calls, is_parallel."""
        dataset = self.fed_by.dataset
        table = pd.DataFrame(dataset.stages if dataset else [], columns=list(Stage._fields))
        table = table.assign(stage=table["name"], share=table["time_ms"] / table["time_ms"].sum())
        return table[["stage", "time_ms", "share", "calls", "is_parallel"]]

    def filter(self, pattern: str = "", op: str | Sequence[str] = "", scope: str = "") -> Profile:
        """The rows that match. Their shares stay shares of the whole run.

        Args:
            pattern: For the names: plain text, a glob or a regular expression, in any letter case.
            op: One op type, or several.
            scope: A name scope, with all that is within it.
        """
        if not (pattern or op or scope):
            return self
        return replace(self, ops=tables.select(self.ops, pattern, op, scope), is_filtered=True)

    def chart(self, kind: str = "op") -> Any:
        """A Plotly figure.

        Args:
            kind: "op", "nodes", "scope", "timeline" or "memory"; for an input pipeline, also "steps".
        """
        from tfexplore.timing.charts.profile import chart  # Plotly is slow to import, and tables do not need it

        return chart(self, kind)

    def findings(self, graph: object = None) -> pd.DataFrame:
        """What to look at, by the time at stake, with the warm-up last: rule, time_ms, nodes, message, remedy.

        Args:
            graph: The graph that was measured, with which patterns are found under any names.
        """
        return findings_of(self, None if graph is None else load_graph(graph))

    def summary(self) -> ProfileSummary:
        """The main figures and the findings, as a dict that prints as a short report."""
        return summarize(self, self.findings())

    def save(self, path: PathLike) -> Path:
        """Write a Chrome trace, which `load_profile` reads back whole, and give its path.

        Args:
            path: Where to write. If the name ends in .csv, only `ops` is written.
        """
        return write_atomically(path, as_csv(self.ops) if Path(path).suffix.lower() == ".csv" else as_trace(self))

    def explanation(self) -> str:
        """Why the op time differs from the latency."""
        latency, profiled, total = self.latency_ms, self.profiled_latency_ms, self.op_time_ms
        if total is None:
            return ""
        if self.device:
            return "Op time is the device's work alone. For the rest of a step, the device waits for the host."
        if self.unit is Unit.ELEMENT:
            return "Op time adds up each stage's own work for one element. Stages on several threads overlap."
        if self.unit is Unit.RUN:
            return "Each op's time is weighted by the probability that a run takes its branch."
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


def told_apart(profiles: Sequence[Profile]) -> list[Profile]:
    """Runs from different files of one name get their folders in front of it."""
    namesakes = defaultdict(set)
    for profile in profiles:
        if profile.path:
            namesakes[profile.name].add(profile.path.parent)

    def renamed(profile: Profile) -> Profile:
        if profile.path is None or len(folders := namesakes[profile.name]) < 2:
            return profile
        folder = profile.path.parent.relative_to(os.path.commonpath(folders))
        return replace(profile, name=(folder / profile.name).as_posix())

    return list(map(renamed, profiles))
