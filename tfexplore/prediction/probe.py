"""Computes any tensor of a graph for one image."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from tfexplore.errors import TfExploreError
from tfexplore.graph.analysis.control_flow import nodes_in_control_flow
from tfexplore.graph.analysis.layers import layer_output
from tfexplore.graph.calls import main_part, wrapping_calls
from tfexplore.graph.edit import Use
from tfexplore.graph.graph import load_graph
from tfexplore.graph.tensors import Array, Tensor
from tfexplore.prediction.answer import Answer
from tfexplore.prediction.output_checks import output_warnings
from tfexplore.prediction.predictor import Predictor
from tfexplore.prediction.preprocessing.choice import apply_preprocessing
from tfexplore.runtime.backend import Backend, Request
from tfexplore.runtime.inner_outputs import find_use
from tfexplore.runtime.inputs.examples import Examples
from tfexplore.runtime.inputs.images import image_input
from tfexplore.runtime.model import Model
from tfexplore.runtime.session import checked_feeds
from tfexplore.runtime.tensor_reader import TensorReader
from tfexplore.samples.readers import load_samples
from tfexplore.samples.sample import Sample
from tfexplore.worker import worker


class Probe:
    """Computes any tensor of a graph for one image.

    Args:
        graph: A Graph, or anything that `load_graph` takes.
        image: A path, bytes, a PIL image, an array or a Sample. It is stretched to the input's size.
        feeds: Values for other inputs, or for the image input instead. Floats are quantised if the input is.
        preprocess: A preset, a function or a pipeline, as for `predict`. By default it is inferred.

    Attributes:
        preprocessing: The name of the preprocessing that was used.
        warnings: The notes that say that the outputs look wrong.
    """

    def __init__(
        self, graph: object, image: Any, feeds: Mapping[str, Any] | None = None, *, preprocess: object = None
    ) -> None:
        self.graph, feeds = load_graph(graph), checked_feeds(feeds)
        entry = image_input(self.graph)
        if entry is None and not feeds:
            raise TfExploreError(f"{self.graph.name} has no input that takes an image. Run it with tx.Session instead.")
        # The image input is the model's only declared input, so that tensors of every signature can be probed.
        self._model = Model.open(self.graph, inputs=[entry.name] if entry else [], optimize=False)
        self.session, self._reader = self._model.session, TensorReader(self._model)
        sample = image if isinstance(image, Sample) else Sample(image)
        self._examples = Examples(self._model, load_samples(sample) if entry else None, feeds, fetches=[])
        self._notes = [*self._model.notes, *apply_preprocessing(self._examples, preprocess)]
        self.preprocessing = self._examples.preprocessing.name
        self.predictor = Predictor(self._model, self._examples)
        self.show(sample)

    def show(self, sample: Sample) -> None:
        """Change to another `sample`, and keep the Sessions and the preprocessing."""
        self.feeds = self._model.session_feeds(self._examples.of_sample(sample))
        vars(self).pop("prediction", None)
        self.warnings: list[str] = []

    @property
    def notes(self) -> list[str]:
        """Which preprocessing was used and why, and reasons to distrust the values, such as saturated outputs."""
        _ = self.prediction  # Computing the prediction also checks the outputs.
        return [*self.warnings, *self._notes, *self._reader.notes]

    @cached_property
    def prediction(self) -> Answer | None:
        """The decoded outputs, or None if they are not of a known kind or cannot be computed from the feeds."""
        with suppress(TfExploreError):
            outputs = self._model.run(self.feeds)
            self.warnings = output_warnings(self.predictor, [self.feeds], [outputs])
            return self.predictor.decode(self.feeds, outputs)
        return None

    def tensor(self, name: str, function: str | None = None) -> Array | None:
        """Return the value of a node, a tensor or a Keras layer. A quantised tensor is converted to real values.

        Args:
            name: A name such as "conv1/Relu" or "split:1", which may be inside a function that the outputs call. It
                may also be the name of a Keras layer or a name scope, which stands for its output.
            function: The library function that contains the node, if the name alone is ambiguous.
        """
        (node, callers), port = self._find(name, function)
        if node.op == "Const" and node.name not in self.feeds:
            return np.array(node.real_value)  # A runtime may keep a weight only in a packed form.
        return self._reader.read(self.feeds, [Tensor(node.name, port)], callers)[0]

    def _find(self, name: str, function: str | None) -> tuple[Use, int]:
        graph, wanted = self.graph, Tensor.named(name)
        if not function and (name in graph or wanted.node in graph):
            return Use(graph[graph.tensor(name).node]), graph.tensor(name).port
        if use := find_use(graph, wanted.node, function):
            return use, wanted.port
        if function:
            raise TfExploreError(
                f"Cannot probe {name!r} in {function}: that function is not needed for the outputs, or runs only in a "
                "branch or a loop. Probe the node that runs the function instead."
            )
        part, layer = main_part(graph), name
        while (output := layer_output(part, layer)) is None and layer in graph.packaging.layer_inputs:
            layer = graph.packaging.layer_inputs[layer]
        if output:
            return Use(part[output.node], tuple(wrapping_calls(graph))), output.port
        return Use(graph[layer]), 0  # Unless this is an input layer, it raises an error that suggests similar names.

    def first_nan(self) -> str | None:
        """Return the first node before the outputs whose result contains NaN. Loops and branches are skipped."""
        graph = self.graph
        if graph.packaging.schedule:
            ordered = graph.packaging.schedule[0]
        else:
            needed = graph.wiring.upstream(graph.outputs) - nodes_in_control_flow(graph)
            ordered = [name for name in graph.wiring.ordered if name in needed and graph[name].op != "VarHandleOp"]
        names = [name for name in ordered if "float" in (graph[name].dtype or "")]
        request = self._model.request(self._reader.complete(self.feeds, names), names)
        found = worker.call(_tensors_with_nan, self._model.backend(), request)
        return graph[found[0]].name if found else None

    def close(self) -> None:
        """Free the graph in the worker."""
        self._reader.close()
        self._model.close()


def _tensors_with_nan(backend: Backend, request: Request) -> list[str]:
    """Run in the worker, so that only the names are sent back."""
    values = zip(request.fetches, backend.run(request), strict=True)
    return [name for name, value in values if value is not None and np.isnan(value).any()]
