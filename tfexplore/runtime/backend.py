"""What a Session needs of whatever executes its graph."""

import math
from typing import NamedTuple, Protocol, TypeAlias

from tfexplore.errors import TfExploreError
from tfexplore.graph.tensors import Array

Feeds: TypeAlias = dict[str, Array]  # by tensor name


class OpEvent(NamedTuple):
    """One execution of one node."""

    name: str
    op: str
    start_us: float
    duration_us: float
    memory_bytes: float = math.nan
    is_nested: bool = False  # within a TFLite loop or branch, whose own event includes it

    @property
    def end_us(self) -> float:
        return self.start_us + self.duration_us


def kernel_row(kernel: str, number: int) -> str:
    """What benchmark_model calls a delegate's kernel, which is numbered within its partition."""
    return f"Delegate/{kernel}:{number}"


class NoProfilerError(TfExploreError):
    """A backend can time whole runs, but not their ops. The message says why."""


class TimedRuns(NamedTuple):
    wall_ms: list[float]  # of each run
    events: list[list[OpEvent]]  # of each run, if they were traced
    settings: dict[str, object]  # of the backend, as far as they bear on its speed


class Backend(Protocol):
    """One model, ready to run. It lives in the worker, and raises TfExploreError when the model fails."""

    def run(self, fetches: list[str], feeds: Feeds) -> list[Array | None]:
        """The value of each tensor; None for a node that has no output."""

    def time(self, fetches: list[str], feeds: Feeds, runs: int, traced: bool) -> TimedRuns:
        """Time whole runs and, if `traced`, the ops within them."""

    def close(self) -> None: ...
