"""A model that is ready to run, whatever its format."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import loky
import numpy as np

from tfexplore.errors import TfExploreError
from tfexplore.graph import op_types
from tfexplore.graph.graph import Graph
from tfexplore.graph.packaging import Packaging
from tfexplore.graph.tensors import Array, Tensor
from tfexplore.protos.messages import GraphDef
from tfexplore.runtime.backend import Feeds
from tfexplore.runtime.hosting import HostedBackend
from tfexplore.runtime.image_feeds import as_fed
from tfexplore.runtime.made_up import initialize
from tfexplore.runtime.session import Session
from tfexplore.runtime.signatures import chosen_signature

_MOST_LITE_THREADS = 4  # more only get in each other's way


class Run(NamedTuple):
    """One call of a backend."""

    fetches: list[str]
    feeds: Feeds


class Model:
    """One signature of a graph, in a default Session. Inputs and outputs map the user's names to tensors."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.session = Session(graph, threads=lite_threads() if graph.packaging.file else None)
        if signature := chosen_signature(graph, None, []):
            self.inputs, self.outputs = (dict(graph.signatures[signature][side]) for side in ("inputs", "outputs"))
        else:
            needed = graph.wiring.upstream(graph.outputs)
            self.inputs = {name: name for name in graph.of_any(op_types.PLACEHOLDERS) if name in needed}
            self.outputs = {name: name for name in graph.outputs}
        if not self.outputs:
            raise TfExploreError(f"{graph.name} has no evident output. Freeze the part that you mean, with tx.Session.")
        self.notes = [f"The weights of {graph.name} are made up. {note}" for note in initialize(self.session)]

    def close(self) -> None:
        self.session.close()

    @property
    def is_quantised(self) -> bool:
        return bool(self.graph.packaging.quantization)

    def backend(self) -> HostedBackend:
        return self.session.backend()

    def run_on(self, example: Mapping[str, Array], fetches: Sequence[str] | None = None) -> Run:
        """`example` has real values, by the names of the inputs."""
        nodes = {name: self.graph[tensor] for name, tensor in self.inputs.items()}
        feeds = {
            self.inputs[name]: as_fed(value, nodes[name]) if nodes[name].quantization else value
            for name, value in example.items()
        }
        return Run(*self.session.checked(list(self.outputs.values()) if fetches is None else fetches, feeds))

    def results(self, example: Mapping[str, Array]) -> dict[str, Array]:
        """The outputs, in real values."""
        values = zip(self.outputs.items(), self.backend().run(*self.run_on(example)), strict=True)
        return {name: self.real(tensor, np.asarray(value)) for (name, tensor), value in values}

    def real(self, tensor: str, value: Array) -> Array:
        quantization = self.graph[tensor].quantization
        return quantization.real(value) if quantization else value

    @cached_property
    def flat(self) -> Graph:
        """The graph with its calls inlined and its variables frozen, so that every layer is a node."""
        if self.graph.packaging.file or not (self.graph.variables or self.graph.of_any(op_types.CALLS)):
            return self.graph
        frozen = self.session.freeze(list(dict.fromkeys(self.graph[tensor].name for tensor in self.outputs.values())))
        return self.like(frozen.proto, self.graph.name)

    def like(self, proto: GraphDef, name: str) -> Graph:
        """A graph of other nodes that has the same inputs and outputs, if it still needs them."""
        present = {node.name for node in proto.node}
        inputs = {key: tensor for key, tensor in self.inputs.items() if Tensor.named(tensor).node in present}
        return Graph(proto, name, packaging=Packaging({"serving_default": {"inputs": inputs, "outputs": self.outputs}}))


def lite_threads() -> int:
    """TensorFlow takes every core, so LiteRT gets its share too."""
    return min(_MOST_LITE_THREADS, int(loky.cpu_count()))
