"""Converts a graph to TFLite, or only its middle part if the whole graph cannot be converted."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping

from tfexplore.errors import TfExploreError
from tfexplore.files import Source
from tfexplore.graph.edit import extract
from tfexplore.graph.graph import load_graph
from tfexplore.runtime.model import Example, Model
from tfexplore.runtime.precision import Precision
from tfexplore.runtime.split import Cut, SplitModel
from tfexplore.tuning.examples import open_model
from tfexplore.tuning.middle import find_middle
from tfexplore.utils.formatting import format_list
from tfexplore.worker import Remote, worker

_convert = Remote("tfexplore.runtime.tensorflow.converting:convert")
_EXAMPLES_FOR_SHAPES = 4


class Converter:
    """Converts one frozen model to each precision. Convert to float32 first, which decides where to cut.

    Attributes:
        cut: The part that is converted, if the whole graph could not be.
        reason: Why the whole graph could not be converted, or "" if it could.
    """

    def __init__(self, source: Model, calibration: list[Example], name: str) -> None:
        self.source, self.calibration, self.name = source, calibration, name
        self.cut: Cut | None = None
        self.reason = ""

    def convert(self, precision: Precision) -> Model:
        """Return a model with the same input and output names as the source."""
        source = self.source
        if precision is Precision.FLOAT32:
            try:
                if source.graph.of_op("Enter", "Switch"):
                    raise TfExploreError("The graph has TensorFlow 1 loops or branches.")
                return self._check_shapes(self._convert_part(source.inputs, source.outputs, precision))
            except TfExploreError as error:
                self.cut, self.reason = find_middle(source.graph), str(error)
        if self.cut:
            inputs, outputs = ({name: name for name in side} for side in (self.cut.inputs, self.cut.outputs))
            return SplitModel(source, self._convert_part(inputs, outputs, precision), self.cut)
        if self.reason:
            raise TfExploreError(f"{self.reason} The graph has no layers that could be converted separately.")
        return self._convert_part(source.inputs, source.outputs, precision)

    def _check_shapes(self, model: Model) -> Model:
        """Raise an error if an output changed its shape. For example, TFLite pads non-max suppression's results."""
        for example in self.calibration[:_EXAMPLES_FOR_SHAPES]:
            expected, actual = self.source.run(example), model.run(example)
            if changed := [name for name in expected if expected[name].shape != actual[name].shape]:
                model.close()
                raise TfExploreError(f"The conversion changed the shape of {format_list(changed)}.")
        return model

    def _convert_part(self, inputs: Mapping[str, str], outputs: Mapping[str, str], precision: Precision) -> Model:
        """Convert the part between these tensors, and return it as a model with the same input and output names."""
        graph = self.source.graph
        input_keys, output_keys = _signature_keys(inputs), _signature_keys(outputs)
        entries = {input_keys[name]: str(graph.tensor(tensor)) for name, tensor in inputs.items()}
        exits = {output_keys[name]: str(graph.tensor(tensor)) for name, tensor in outputs.items()}
        examples = self.calibration if precision is Precision.INT8 else self.calibration[:1]
        values = [
            dict(zip(entries, self.source.tensors(each, list(entries.values())), strict=True)) for each in examples
        ]
        # The converter would fail on a loop before the inputs, even though nothing reads it.
        part = extract(graph, (graph[t].name for t in exits.values()), {graph[t].name for t in entries.values()})
        data = worker.call(_convert, part.SerializeToString(), entries, exits, precision, values)
        model = open_model(load_graph(Source(f"{self.name} ({precision})", data)))
        named_inputs = {name: model.inputs[key] for name, key in input_keys.items()}
        named_outputs = {name: model.outputs[key] for name, key in output_keys.items()}
        return Model(model.session, named_inputs, named_outputs, model.threads)


def _signature_keys(names: Iterable[str]) -> dict[str, str]:
    """Map each name to a distinct one that is valid in a signature."""
    keys = {name: re.sub(r"\W", "_", name.removesuffix(":0")).lstrip("_").lower() for name in names}
    counts = Counter(keys.values())
    return {
        name: key if counts[key] == 1 and key[:1].isalpha() else f"t{index}_{key}"
        for index, (name, key) in enumerate(keys.items())
    }
