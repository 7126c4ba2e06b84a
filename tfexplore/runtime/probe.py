"""Computes any tensor of a graph for one image."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tfexplore.errors import TfExploreError
from tfexplore.graph.analysis.control_flow import nodes_in_control_flow
from tfexplore.graph.graph import load_graph
from tfexplore.graph.tensors import Array, Tensor
from tfexplore.runtime.backend import Backend, Request
from tfexplore.runtime.inner_outputs import with_inner_output
from tfexplore.runtime.inputs.examples import Examples
from tfexplore.runtime.inputs.images import image_input
from tfexplore.runtime.model import Example, Model
from tfexplore.runtime.session import checked_feeds
from tfexplore.samples.readers import load_samples
from tfexplore.samples.sample import Sample
from tfexplore.worker import worker


class Probe:
    """Computes any tensor of a graph for one image.

    Args:
        graph: A Graph, or anything that `load_graph` takes.
        image: A path, bytes, a PIL image or an array. It is resized to the input and fed as RGB in 0..255. For a
            quantised model, it is scaled to the range of the input.
        feeds: Values for other inputs, or for the image input instead. Floats are quantised if the input is.

    Attributes:
        notes: Reasons why the values may differ from those of the real model, such as synthetic inputs.
    """

    def __init__(self, graph: object, image: Any, feeds: Mapping[str, Any] | None = None) -> None:
        self.graph, feeds = load_graph(graph), checked_feeds(feeds)
        entry = image_input(self.graph)
        if entry is None and not feeds:
            raise TfExploreError(f"{self.graph.name} has no input that takes an image. Run it with tx.Session instead.")
        # The image input is the model's only declared input, so that tensors of every signature can be probed.
        self._model = Model.open(self.graph, inputs=[entry.name] if entry else [], optimize=False)
        self.session = self._model.session
        examples = Examples(self._model, load_samples(Sample(image)) if entry else None, feeds, fetches=[])
        self.feeds = self._model.session_feeds(examples[0])
        self.notes = [*self._model.notes, *examples.notes]

    def tensor(self, name: str, function: str | None = None) -> Array | None:
        """Return the value of a node or tensor. A quantised tensor is converted to real values.

        Args:
            name: A name such as "conv1/Relu" or "split:1". It may be inside a function that the outputs call.
            function: The library function that contains the node, if the name alone is ambiguous.
        """
        is_inner = bool(function) or not (name in self.graph or Tensor.named(name).node in self.graph)
        if is_inner and (exposed := with_inner_output(self.graph, name, function)):
            with Model.open(exposed.graph, inputs=[], optimize=False) as model:
                return self._compute(model, exposed.tensor)
        if function:
            raise TfExploreError(
                f"Cannot probe {name!r} in {function}: that function is not needed for the outputs, or runs only in a "
                "branch or a loop. Probe the node that runs the function instead."
            )
        node = self.graph[name]
        if node.op == "Const" and node.name not in self.feeds:
            return np.array(node.real_value)  # A runtime may keep a weight only in a packed form.
        return self._compute(self._model, name)

    def _compute(self, model: Model, name: str) -> Array | None:
        return model.tensors(self._example(model, [name]), [name])[0]

    def _example(self, model: Model, fetches: list[str]) -> Example:
        examples = Examples(model, feeds=self.feeds, shapes={}, fetches=fetches)
        self.notes += [note for note in examples.notes if note not in self.notes]
        return examples[0]

    def first_nan(self) -> str | None:
        """Return the first node before the outputs whose result contains NaN. Loops and branches are skipped."""
        graph = self.graph
        if graph.packaging.schedule:
            ordered = graph.packaging.schedule[0]
        else:
            needed = graph.wiring.upstream(graph.outputs) - nodes_in_control_flow(graph)
            ordered = [name for name in graph.wiring.ordered if name in needed and graph[name].op != "VarHandleOp"]
        names = [name for name in ordered if "float" in (graph[name].dtype or "")]
        request = self._model.request(self._example(self._model, names), names)
        found = worker.call(_tensors_with_nan, self._model.backend(), request)
        return graph[found[0]].name if found else None

    def close(self) -> None:
        """Free the graph in the worker."""
        self._model.close()


def _tensors_with_nan(backend: Backend, request: Request) -> list[str]:
    """Run in the worker, so that only the names are sent back."""
    values = zip(request.fetches, backend.run(request), strict=True)
    return [name for name, value in values if value is not None and np.isnan(value).any()]
