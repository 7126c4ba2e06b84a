"""The part of running a graph that depends on its format and happens outside the worker."""

from abc import ABC, abstractmethod
from typing import ClassVar

from tfexplore.errors import Argument, TfExploreError
from tfexplore.files import PathLike
from tfexplore.graph.graph import Graph
from tfexplore.graph.tensors import Array, Tensor
from tfexplore.runtime.hosting import HostedBackend


class Runner(ABC):
    """Decides which nodes of a graph may run, and starts the Backend that runs them.

    Attributes:
        refusals: The reason for each node that may not run.
        notes: The repairs that were made to a copy of the graph, and other caveats.
        checkpoint: The prefix of the checkpoint that the variables are restored from.
    """

    uses_delegate: ClassVar[bool]  # Whether "optimize" means using a delegate, as opposed to rewriting the graph.
    default_threads: ClassVar[int]
    parallel_threads: ClassVar[int | None]  # The `threads` with which the runtime makes good use of the machine.

    def __init__(self, graph: Graph, checkpoint: PathLike | None) -> None:
        if checkpoint:
            raise TfExploreError(f"{graph.name} contains its own weights. Remove ", Argument("checkpoint"), ".")
        self.graph = graph
        self.refusals: dict[str, str] = {}
        self.notes: list[str] = []
        self.checkpoint: str | None = None

    @abstractmethod
    def start(self, host: type[HostedBackend], optimize: bool, threads: int | None) -> HostedBackend: ...

    def check_tensor(self, tensor: Tensor) -> None:  # noqa: B027
        """Raise an error if the tensor does not exist and the backend would not say so."""

    def convert_feed(self, tensor: Tensor, value: Array) -> Array:
        """Return a fed value in a type that the backend accepts."""
        return value
