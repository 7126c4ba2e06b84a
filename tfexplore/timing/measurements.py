"""The timings of one run as plain data. Analyses take `Measurements`, so that they do not depend on `Profile`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from statistics import fmean, pstdev
from typing import Any, NamedTuple, Self

import pandas as pd

from tfexplore.timing import tables
from tfexplore.utils.formatting import format_count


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


class RunPosition(NamedTuple):
    """The position of the chosen run in a file that has several runs."""

    number: int  # counted from 1
    total: int

    @property
    def note(self) -> str:
        reason = "" if self.number == self.total else ", because the later runs have no per-op times"
        advice = "To see all of them, use tx.load_profiles or the runs command."
        return f"This is run {self.number} of the {self.total} in the file{reason}. {advice}"


class Wait(StrEnum):
    """A cause of idle time on a device."""

    INPUT = "input"
    COPIES = "copies"
    LAUNCHES = "launches"
    HOST = "host"


class DeviceUse(NamedTuple):
    """How a GPU or other device spends its time in one step."""

    busy_ms: float  # the time spent in kernels and copies
    idle_ms: float
    waits_ms: dict[str, float]  # the time in which no kernel runs, for each `Wait` cause
    streams: dict[str, str]  # the stream of each row
    kernels: dict[str, list[str]]  # the kernel names of each row


class Delegation(NamedTuple):
    """How a delegate divides a TFLite model."""

    partitions: list[list[str]]  # the nodes of each delegated partition
    fallback: list[str]  # the nodes that run on LiteRT's built-in kernels
    kernels: dict[str, str]  # the delegate kernel that ran for each row


class Unit(StrEnum):
    """The unit of work that each time refers to."""

    INFERENCE = "inference"
    ELEMENT = "element"  # one element of a data set, which is a batch if the data set is batched
    RUN = "run"  # one run of a Pipeline


class Stage(NamedTuple):
    """One stage of a tf.data data set, as it ran after TensorFlow's rewrites."""

    name: str
    time_ms: float  # the stage's own work on all threads, per output element of the data set
    calls: float  # the elements that the stage produces per output element of the data set
    is_map: bool
    is_parallel: bool
    works_ahead: bool  # whether the stage prepares elements in advance, on its own thread


class DatasetUse(NamedTuple):
    """How a tf.data data set spends its time."""

    stages: list[Stage]  # in order, starting at the source
    wait_ms: float  # how long the consumer waits for each element
    is_prefetched: bool  # whether the user's code ends the data set with a prefetch
    decoded_size: Sequence[int] | None = None  # height and width
    final_size: Sequence[int] | None = None


UNEXPLAINED = "(not explained by any stage)"  # the name of a stage that holds the rest of a data set's time
INPUT_PIPELINE = "input pipeline"  # the key of the input pipeline in `subgraphs`
_TRAINING = r"gradient_tape/|^gradients/|BackpropFilter|^(?:Resource)?Apply[A-Z]"


@dataclass(eq=False, repr=False)
class Measurements:
    """The fields that a saved profile stores, so their names must not change. `Profile` documents them."""

    name: str
    ops: pd.DataFrame = field(default_factory=lambda: tables.ops_table([], [], None))
    op_time_ms: float | None = None  # the total of all nodes, including unlisted ones
    complete: bool = False
    node_count: int | None = None
    iterations: int | None = None  # the number of runs that the per-op figures are averaged over
    latency_ms: float | None = None
    spread: Spread | None = None  # statistics of the latency
    profiled_latency_ms: float | None = None  # set if the ops were timed in a separate pass
    warmup_ms: float | None = None  # the first inference
    settings: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    subgraphs: dict[str, Self] = field(default_factory=dict)
    op_types: pd.DataFrame | None = None  # the benchmark's own totals per op type, which include unlisted nodes
    is_filtered: bool = False
    fused: dict[str, str] = field(default_factory=dict)
    position: RunPosition | None = None  # set if the file has several runs
    device: DeviceUse | None = None
    dataset: DatasetUse | None = None
    delegation: Delegation | None = None
    unit: Unit = Unit.INFERENCE
    batch_size: int | None = None  # the first dimension of the first input

    @property
    def unlisted_ms(self) -> float:
        """The op time of the nodes that a partial table does not list."""
        if self.complete or self.is_filtered or self.op_time_ms is None:
            return 0.0
        return max(0.0, self.op_time_ms - float(self.ops["time_ms"].sum()))

    @property
    def unit_name(self) -> str:
        """What each time refers to, in words: an inference, a batch, a training step, an element or a run."""
        if self.unit is not Unit.INFERENCE:
            is_batched = self.dataset and any(
                stage.name.rstrip(" 0123456789").endswith("batch") and "unbatch" not in stage.name
                for stage in self.dataset.stages
            )
            return "batch" if is_batched else str(self.unit)
        if self.ops["name"].str.contains(_TRAINING).any() or self.ops["op"].str.contains(_TRAINING).any():
            return "training step"
        if (self.batch_size or 1) > 1:
            return "batch"
        return "step" if self.device or self.subgraphs.get(INPUT_PIPELINE) else str(self.unit)

    @property
    def fed_by(self) -> Self:
        """The timings of the input pipeline if the capture has them separately, and otherwise this profile."""
        return self.subgraphs.get(INPUT_PIPELINE, self)

    @property
    def elements_per_s(self) -> float | None:
        """The throughput of a data set in elements (batches, if it is batched) per second. None for a model."""
        fed_by = self.fed_by
        return 1000 / fed_by.latency_ms if fed_by.unit is Unit.ELEMENT and fed_by.latency_ms else None

    def by_op(self) -> pd.DataFrame:
        """Return a row per op type: op, count, time_ms, share."""
        if not self.complete and not self.is_filtered and self.op_types is not None:
            return self.op_types.copy()
        return tables.totals(self.ops, self.ops["op"])

    def by_scope(self, depth: int = 1) -> pd.DataFrame:
        """Return a row per name scope: scope, count, time_ms, share.

        Args:
            depth: How many levels of the scopes to keep.
        """
        return tables.totals(self.ops, tables.scope_at(self.ops, depth))

    def set_latency(self, times_ms: list[float]) -> None:
        """Set `spread` and `latency_ms` from the wall time of each run, unless there are no runs."""
        if times_ms:
            self.spread = Spread.of(times_ms)
            self.latency_ms = self.spread.mean_ms


def describe_threads(settings: Mapping[str, Any]) -> str:
    """Return the thread count of a run as text. The benchmark tools print -1 or 0 when the runtime chooses it."""
    if not isinstance(threads := settings.get("threads"), int):
        return "thread count not recorded"
    return format_count(threads, "thread") if threads > 0 else "default thread count"
