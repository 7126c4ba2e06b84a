"""The `Profile` class, which holds the timings of one run."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from tfexplore.files import PathLike, write_atomically
from tfexplore.graph.graph import load_graph
from tfexplore.timing import tables
from tfexplore.timing.findings import as_table, findings_of
from tfexplore.timing.measurements import Measurements, Stage, Unit
from tfexplore.timing.saving import as_csv, as_trace
from tfexplore.timing.summary import ProfileSummary, summarize
from tfexplore.utils.displaying import Displayable
from tfexplore.utils.formatting import format_count, milliseconds, percent

# Profiling that slows a run by less than 1% is not worth a mention.
_NOTICEABLE_PROFILING_RATIO = 1.01
# The range of op time / wall time for nodes that run one at a time. It allows for rounding and scheduling overhead.
_MIN_SERIAL_RATIO, _MAX_SERIAL_RATIO = 0.9, 1.02


class Profile(Measurements, Displayable):
    """The timings of one run, from `load_profile` or `measure`. A value that was not measured is missing, not zero.

    Attributes:
        ops: A row per node: name, op, scope, start_ms, time_ms, calls, call_ms, memory_bytes, share.
        latency_ms: The mean wall time of an inference.
        spread: The latency's statistics: runs, mean_ms, std_ms, min_ms, max_ms.
        op_time_ms: The total time of all nodes in one inference, including nodes that are not listed.
        profiled_latency_ms: The latency with profiling on, if the ops were timed in a separate pass.
        warmup_ms: The wall time of the first inference.
        iterations: The number of inferences that the per-op figures are averaged over.
        complete: Whether every node has a row.
        fused: Maps each node that was fused into another node's kernel to the node whose row includes its time.
        device: For a GPU capture, busy_ms, idle_ms and waits_ms per step, and the streams and kernels of each row.
        delegation: For a measured TFLite model, the delegate's partitions, the fallback nodes that were not
            delegated, and the kernels of the rows.
        unit: What each time refers to: an "inference", a data set's "element", or a Pipeline's "run".
        settings: The settings of the run, such as "threads" and "delegate".
        subgraphs: Additional tables that are not part of `ops`, each as a Profile.
        notes: Every repair that was made to the data, and every caveat.
    """

    path: Path | None = None  # the source file, which a saved profile does not store
    siblings: Sequence[Profile] = ()  # every run in that file, if it has several

    def __repr__(self) -> str:
        latency = "" if self.latency_ms is None else f"latency {milliseconds(self.latency_ms)}, "
        partial = "" if self.complete or self.ops.empty else " (partial)"
        return f"<Profile {self.name!r}: {latency}{format_count(len(self.ops), 'node')}{partial}>"

    @property
    def stages(self) -> pd.DataFrame:
        """A row per tf.data stage, in order: stage, time_ms (own work per element), share, calls, is_parallel."""
        dataset = self.fed_by.dataset
        table = pd.DataFrame(dataset.stages if dataset else [], columns=list(Stage._fields))
        table = table.assign(stage=table["name"], share=table["time_ms"] / table["time_ms"].sum())
        return table[["stage", "time_ms", "share", "calls", "is_parallel"]]

    def filter(self, pattern: str = "", op: str | Sequence[str] = "", scope: str = "") -> Profile:
        """Return a profile with only the matching rows. Their shares are still relative to the whole run.

        Args:
            pattern: Plain text, a glob or a regular expression to match against node names, ignoring case.
            op: One op type, or several.
            scope: A name scope. Nested scopes are included.
        """
        if not (pattern or op or scope):
            return self
        return replace(self, ops=tables.select(self.ops, pattern, op, scope), is_filtered=True)

    def chart(self, kind: str = "op") -> Any:
        """Return a Plotly figure of the per-op times.

        Args:
            kind: "op", "nodes", "scope", "timeline" or "memory"; for an input pipeline, also "steps".
        """
        from tfexplore.timing.charts.profile import chart  # Plotly is slow to import.

        return chart(self, kind)

    def findings(self, graph: object = None) -> pd.DataFrame:
        """Return the performance problems that were detected: rule, time_ms, nodes, message, remedy.

        `time_ms` is the potential saving. The largest comes first, and a slow warm-up is always last.

        Args:
            graph: The graph that was measured. With it, patterns are detected by structure as well as by node name.
        """
        return as_table(findings_of(self, None if graph is None else load_graph(graph)))

    def summary(self) -> ProfileSummary:
        """Return the main figures and the findings, as a dict that prints as a short report."""
        findings = findings_of(self, None)
        return summarize(self, as_table(findings), [finding.evidence.label for finding in findings])

    def save(self, path: PathLike) -> Path:
        """Save the profile as a Chrome trace that `load_profile` can restore in full, and return the path.

        Args:
            path: Where to write. If the name ends in .csv, only `ops` is written.
        """
        return write_atomically(path, as_csv(self.ops) if Path(path).suffix.lower() == ".csv" else as_trace(self))

    def explanation(self) -> str:
        """Explain why the op time differs from the latency."""
        latency, profiled, total = self.latency_ms, self.profiled_latency_ms, self.op_time_ms
        if total is None:
            return ""
        if self.device:
            return "Op time counts only the work on the device. For the rest of a step, the device waits for the host."
        if self.unit is Unit.ELEMENT:
            return "Op time is the sum of each stage's own work per element. Stages on different threads overlap."
        if self.unit is Unit.RUN:
            return "Each op's time is weighted by the probability that a run takes its branch."
        if not latency:
            return "The file records no wall time. Op time is the sum over all nodes, even if they ran in parallel."
        wall = profiled or latency
        sentences = []
        if profiled and profiled > _NOTICEABLE_PROFILING_RATIO * latency:
            sentences.append(
                f"Ops were timed in a separate pass, which profiling slowed by {percent(profiled / latency - 1)} "
                f"to {milliseconds(profiled)}."
            )
        if total > _MAX_SERIAL_RATIO * wall:
            sentences.append(
                f"Op time exceeds the latency because nodes overlap: on average, {total / wall:.2f} run in parallel."
            )
        elif total < _MIN_SERIAL_RATIO * wall:
            sentences.append(
                f"Ops account for {percent(total / wall)} of the wall time. The rest is overhead outside the ops."
            )
        return " ".join(sentences) or "Op time and latency agree: the nodes ran one after another."


def with_distinct_names(profiles: Sequence[Profile]) -> list[Profile]:
    """Return the profiles, with the folder added to any name that files in different folders share."""

    def renamed(profile: Profile) -> Profile:
        folders = {other.path.parent for other in profiles if other.name == profile.name and other.path}
        if profile.path is None or len(folders) < 2:
            return profile
        folder = profile.path.parent.relative_to(os.path.commonpath(folders))
        return replace(profile, name=(folder / profile.name).as_posix())

    return list(map(renamed, profiles))
