"""Converts a graph to TFLite, or only its middle part if the whole graph cannot be converted."""

import re
from collections import Counter
from collections.abc import Collection, Iterable

import numpy as np

from tfexplore.errors import TfExploreError
from tfexplore.files import Source
from tfexplore.graph.edit import extract
from tfexplore.graph.graph import load_graph
from tfexplore.runtime.model import Example, Model
from tfexplore.runtime.precision import Precision
from tfexplore.runtime.split import Cut, SplitModel
from tfexplore.tuning.examples import open_model
from tfexplore.tuning.middle import find_middle
from tfexplore.tuning.sensitivity import quantizable_layers
from tfexplore.utils.formatting import format_list
from tfexplore.worker import Remote, WorkerLostError, worker

_convert = Remote("tfexplore.runtime.tensorflow.converting:convert")
_quantize_layers = Remote("tfexplore.runtime.litert.quantizing:quantize_layers")
_EXAMPLES_FOR_SHAPES = 4


class Converter:
    """Converts one frozen model to each precision. Every result has the same input and output names as the source.

    If only the middle can be converted, `rest` runs the other parts. It is a form of the source, and by default the
    source itself.

    Attributes:
        cut: The part that is converted, if the whole graph could not be.
        reason: Why the whole graph could not be converted, or "" if it could.
    """

    def __init__(
        self,
        source: Model,
        calibration: list[Example],
        name: str,
        threads: int | None = None,
        rest: Model | None = None,
    ) -> None:
        self.source, self.calibration, self.name, self.threads = source, calibration, name, threads
        self._rest = rest or source
        self.cut: Cut | None = None
        self.reason = ""
        self._float_data = b""

    def convert(self, precision: Precision) -> Model:
        float_data = self._convert_to_float()  # This also decides where to cut.
        return self._open(float_data if precision is Precision.FLOAT32 else self._convert_part(precision), precision)

    def quantize(self, label: str, *, has_float_arithmetic: bool, kept_in_float: Collection[str] = ()) -> Model:
        """Return the float32 model with int8 weights in all its layers but those named."""
        with self.float_part() as part:
            layers = [number for name, number in quantizable_layers(part).items() if name not in kept_in_float]
        return self._open(worker.call(_quantize_layers, self._float_data, layers, has_float_arithmetic), label)

    def float_part(self) -> Model:
        """Return the converted part alone, in float32."""
        return self._open_part(self._convert_to_float(), Precision.FLOAT32)

    def part_examples(self, count: int | None = None) -> list[Example]:
        """Return the values that reach the converted part for the first calibration examples."""
        inputs, _ = self._ends
        values = (self.source.tensors(each, list(inputs.values())) for each in self.calibration[:count])
        return [dict(zip(inputs, map(np.asarray, each), strict=True)) for each in values]

    @property
    def _ends(self) -> tuple[dict[str, str], dict[str, str]]:
        """The tensors at the inputs and outputs of the converted part, by name."""
        if self.cut:
            return {name: name for name in self.cut.inputs}, {name: name for name in self.cut.outputs}
        return self.source.inputs, self.source.outputs

    def _convert_to_float(self) -> bytes:
        if not self._float_data and not self.reason:
            try:
                if self.source.graph.of_op("Enter", "Switch"):
                    raise TfExploreError("The graph has TensorFlow 1 loops or branches.")
                self._float_data = self._check_shapes(self._convert_part(Precision.FLOAT32))
            except WorkerLostError:
                raise  # This says nothing about whether the graph converts.
            except TfExploreError as error:
                self.cut, self.reason = find_middle(self.source.graph), str(error)
        if self.reason and not self.cut:
            raise TfExploreError(f"{self.reason} The graph has no layers that could be converted separately.")
        self._float_data = self._float_data or self._convert_part(Precision.FLOAT32)
        return self._float_data

    def _check_shapes(self, data: bytes) -> bytes:
        """Raise an error if an output changed its shape. For example, TFLite pads non-max suppression's results."""
        with self._open_part(data, Precision.FLOAT32) as model:
            for example in self.calibration[:_EXAMPLES_FOR_SHAPES]:
                expected, actual = self.source.run(example), model.run(example)
                if changed := [name for name in expected if expected[name].shape != actual[name].shape]:
                    raise TfExploreError(f"The conversion changed the shape of {format_list(changed)}.")
        return data

    def _convert_part(self, precision: Precision) -> bytes:
        graph, keys = self.source.graph, signature_keys(self._ends[0])
        entries, exits = (
            {key: str(graph.tensor(side[name])) for name, key in signature_keys(side).items()} for side in self._ends
        )
        examples = self.part_examples(None if precision is Precision.INT8 else 1)
        values = [{keys[name]: value for name, value in example.items()} for example in examples]
        # The converter would fail on a loop before the inputs, even though nothing reads it.
        part = extract(graph, (graph[t].name for t in exits.values()), {graph[t].name for t in entries.values()})
        data: bytes = worker.call(_convert, part.SerializeToString(), entries, exits, precision, values)
        return data

    def _open_part(self, data: bytes, label: str) -> Model:
        model = open_model(load_graph(Source(f"{self.name} ({label})", data)), self.threads)
        inputs, outputs = (
            {name: tensors[key] for name, key in signature_keys(side).items()}
            for side, tensors in zip(self._ends, (model.inputs, model.outputs), strict=True)
        )
        return Model(model.session, inputs, outputs, model.threads)

    def _open(self, data: bytes, label: str) -> Model:
        part = self._open_part(data, label)
        return SplitModel(self._rest, part, self.cut) if self.cut else part


def signature_keys(names: Iterable[str]) -> dict[str, str]:
    """Map each name to a distinct one that is valid in a signature."""
    keys = {name: re.sub(r"\W", "_", name.removesuffix(":0")).lstrip("_").lower() for name in names}
    counts = Counter(keys.values())
    return {
        name: key if counts[key] == 1 and key[:1].isalpha() else f"t{index}_{key}"
        for index, (name, key) in enumerate(keys.items())
    }
