"""The interface between a Session and the runtime that executes its graph in the worker."""

import math
from collections.abc import Callable
from typing import NamedTuple, Protocol, TypeAlias

from tfexplore.errors import TfExploreError
from tfexplore.graph.tensors import Array

Feeds: TypeAlias = dict[str, Array]  # The keys are tensor names.


class Request(NamedTuple):
    """The tensors to compute in one run, and the values to feed, in the types that the graph stores."""

    fetches: list[str]
    feeds: Feeds


class OpEvent(NamedTuple):
    """One execution of one node."""

    name: str
    op: str
    start_us: float
    duration_us: float
    memory_bytes: float = math.nan
    is_nested: bool = False  # Whether it ran inside a loop or branch whose own event includes its time.

    @property
    def end_us(self) -> float:
        return self.start_us + self.duration_us


def kernel_row(kernel: str, number: int) -> str:
    """Return the row name that benchmark_model gives to a delegate's kernel."""
    return f"Delegate/{kernel}:{number}"


class NoProfilerError(TfExploreError):
    """Raised when a backend can time whole runs but not their ops. The message gives the reason."""


class ProfiledRun(NamedTuple):
    wall_ms: float
    events: list[OpEvent]


class Backend(Protocol):
    """A graph that is loaded in the worker. Its methods raise TfExploreError when the graph fails."""

    settings: dict[str, object]  # The options that affect its speed.

    def run(self, request: Request) -> list[Array | None]:
        """Return the value of each fetched tensor, or None for a node that has no output."""

    def prepare(self, request: Request) -> Callable[[], object]:
        """Return a function that performs the inference and as little else as possible, for timing."""

    def profile(self, request: Request) -> ProfiledRun:
        """Run once, and record the time of each op."""

    def close(self) -> None: ...
