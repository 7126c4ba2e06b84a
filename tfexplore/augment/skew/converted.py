"""The serving side of a converted model, whose preprocessing cannot be run step by step."""

from collections.abc import Callable

import numpy as np

from tfexplore.errors import TfExploreError
from tfexplore.graph.graph import Graph
from tfexplore.graph.tensors import Array
from tfexplore.runtime.inputs.examples import Examples
from tfexplore.runtime.inputs.first_layer import ImagePath
from tfexplore.runtime.inputs.preprocessing import (
    RAW_PIXELS,
    Custom,
    Preprocessing,
    scaling_from_metadata,
    scaling_from_quantization,
)
from tfexplore.runtime.model import Model
from tfexplore.samples.sample import Sample
from tfexplore.samples.sequence import Samples


class ConvertedModel:
    """Computes the input of a model's first layer. Images go through `function`, or are scaled as the model says."""

    def __init__(self, graph: Graph, function: Callable[[Array], Array] | None = None) -> None:
        self._model = Model.open(graph)
        self._examples = Examples(self._model, Samples.of([Sample(np.zeros((1, 1, 3), np.uint8))]))
        if (target := self._examples.image_input) is None:
            raise TfExploreError(f"{graph.name} has no image input. Pass an image model.")
        self.size = (target.height, target.width) if target.height and target.width and not function else None
        declared = scaling_from_metadata(target.node) or scaling_from_quantization(target)
        self._preprocessing: Preprocessing = Custom("", function) if function else declared or RAW_PIXELS
        self.notes = []
        if not function:
            source = "as its metadata or quantisation says" if declared else "since it does not record any scaling"
            self.notes.append(f"{graph.name} received the pixels as {self._preprocessing.name}, {source}.")
        path = ImagePath.of(graph, target.node)
        layer_input = path.first_layer_input()
        # A converter writes the padding of the first convolution as an op of its own.
        self._tensor = str(path.before_padding(layer_input)) if layer_input else self._model.inputs[target.name]

    def __call__(self, images: list[Array]) -> list[Array]:
        examples = (self._examples.of_sample(Sample(image), self._preprocessing) for image in images)
        values = (np.asarray(self._model.tensors(example, [self._tensor])[0]) for example in examples)
        return [value[0] if value.ndim == 4 else value for value in values]
