"""One run's timings as plain data, whatever produced them. Analyses take this, not the Profile."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from statistics import fmean, pstdev
from typing import Any, NamedTuple, Self

import pandas as pd

from tfexplore.timing import tables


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
    """Which of a file's runs was chosen."""

    number: int  # from 1
    total: int

    @property
    def note(self) -> str:
        reason = "" if self.number == self.total else ", the last with per-op rows"
        return f"This is run {self.number} of the {self.total} in the file{reason}. %tfexplore runs shows them all."


class Wait(StrEnum):
    """Why a device computes nothing."""

    INPUT = "input"
    COPIES = "copies"
    LAUNCHES = "launches"
    HOST = "host"


class DeviceUse(NamedTuple):
    """How a GPU or another device spends a step."""

    busy_ms: float  # with a kernel or a copy
    idle_ms: float
    waits_ms: dict[str, float]  # the time without a kernel, by the Wait that causes it
    streams: dict[str, str]  # of each row
    kernels: dict[str, list[str]]  # of each row


class Delegation(NamedTuple):
    """How a delegate divides a TFLite model."""

    partitions: list[list[str]]  # the nodes of each piece that it takes
    fallback: list[str]  # the nodes that it leaves to LiteRT's own kernels
    kernels: dict[str, str]  # the kernel that ran for a row


class Unit(StrEnum):
    """What the times are per."""

    INFERENCE = "inference"
    ELEMENT = "element"  # of a data set; so a batch, if it batches
    RUN = "run"  # of a Pipeline


class Stage(NamedTuple):
    """One stage of a tf.data data set, as it ran after TensorFlow's rewrites."""

    name: str
    time_ms: float  # its own work, on all threads, for one element of the whole data set
    calls: float  # how many elements it gives for that
    is_map: bool
    is_parallel: bool
    works_ahead: bool  # on a thread of its own


class DatasetUse(NamedTuple):
    """How a tf.data data set spends its time."""

    stages: list[Stage]  # from the source on
    wait_ms: float  # of its consumer, for each element
    is_prefetched: bool  # as it was written
    decoded_size: Sequence[int] | None = None  # height and width
    final_size: Sequence[int] | None = None


INPUT_PIPELINE = "input pipeline"  # among the subgraphs of a capture


@dataclass(eq=False, repr=False)
class Measurements:
    """These fields are what a saved profile stores. Profile describes them."""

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
    subgraphs: dict[str, Self] = field(default_factory=dict)
    op_types: pd.DataFrame | None = None  # the producer's own sums, which cover unlisted nodes too
    is_filtered: bool = False
    fused: dict[str, str] = field(default_factory=dict)
    position: RunPosition | None = None  # in a file of several runs
    device: DeviceUse | None = None
    dataset: DatasetUse | None = None
    delegation: Delegation | None = None
    unit: Unit = Unit.INFERENCE

    @property
    def unlisted_ms(self) -> float:
        """The op time that no row accounts for, in a partial table."""
        if self.complete or self.is_filtered or self.op_time_ms is None:
            return 0.0
        return max(0.0, self.op_time_ms - float(self.ops["time_ms"].sum()))

    @property
    def fed_by(self) -> Self:
        """The timings of the input pipeline, where a capture keeps them apart from the model's; else these."""
        return self.subgraphs.get(INPUT_PIPELINE, self)

    @property
    def elements_per_s(self) -> float | None:
        """How fast a data set gives its elements, which are batches if it batches. None for anything else."""
        fed_by = self.fed_by
        return 1000 / fed_by.latency_ms if fed_by.unit is Unit.ELEMENT and fed_by.latency_ms else None

    def by_op(self) -> pd.DataFrame:
        """A row per op type: op, count, time_ms, share."""
        if not self.complete and not self.is_filtered and self.op_types is not None:
            return self.op_types.copy()
        return tables.totals(self.ops, self.ops["op"])

    def by_scope(self, depth: int = 1) -> pd.DataFrame:
        """A row per name scope: scope, count, time_ms, share.

        Args:
            depth: How many levels of the scopes to keep.
        """
        return tables.totals(self.ops, tables.scope_at(self.ops, depth))
