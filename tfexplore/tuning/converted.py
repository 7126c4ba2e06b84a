"""Converts a graph to TFLite: the whole of it, or else its middle."""

import re
from collections.abc import Iterable

import numpy as np

from tfexplore.errors import TfExploreError
from tfexplore.files import Source
from tfexplore.graph.graph import Graph, load_graph
from tfexplore.graph.tensors import Array
from tfexplore.protos.messages import GraphDef
from tfexplore.runtime.hosting import HostedBackend
from tfexplore.runtime.precision import Precision
from tfexplore.runtime.repairs import add_stand_in
from tfexplore.runtime.split import Cut, SplitBackend
from tfexplore.tuning.agreement import Disagreement, over_runs
from tfexplore.tuning.inputs import Example
from tfexplore.tuning.middle import middle_of
from tfexplore.tuning.models import Model
from tfexplore.utils.formatting import listed
from tfexplore.worker import Remote, worker

_convert = Remote("tfexplore.runtime.tensorflow.converting:convert")


class Split:
    """A graph whose middle part is a TFLite model. It runs as a Model does."""

    def __init__(self, whole: Model, middle: Model, cut: Cut) -> None:
        self.whole, self.middle, self.cut = whole, middle, cut
        self.graph, self.inputs, self.run_on = middle.graph, whole.inputs, whole.run_on
        sides = zip((middle.inputs, middle.outputs), cut[:2], strict=True)
        own = [[str(middle.graph.tensor(ends[key])) for key in _keys(tensors)] for ends, tensors in sides]
        self._backend = HostedBackend(SplitBackend, whole.backend(), middle.backend(), cut, Cut(own[0], own[1], []))

    def backend(self) -> HostedBackend:
        return self._backend

    def results(self, example: Example) -> dict[str, Array]:
        values = self._backend.run(*self.run_on(example))
        return dict(zip(self.whole.outputs, map(np.asarray, values), strict=True))

    def disagreement_at_cut(self, examples: list[Example]) -> Disagreement:
        runs = [self.run_on(example, self.cut.outputs) for example in examples]
        right, other = (
            [np.asarray(v) for run in runs for v in each.run(*run)] for each in (self.whole.backend(), self._backend)
        )
        return over_runs(right, other)

    def close(self) -> None:
        self._backend.close()
        self.middle.close()


class Converted(Model):
    """A whole graph as a TFLite model, under the names of the graph's own inputs and outputs."""

    def __init__(self, graph: Graph, source: Model) -> None:
        super().__init__(graph)
        self.inputs = dict(zip(source.inputs, map(self.inputs.__getitem__, _keys(source.inputs)), strict=True))
        self.outputs = dict(zip(source.outputs, map(self.outputs.__getitem__, _keys(source.outputs)), strict=True))


class Converter:
    """`cut` and `reason` are set once the whole graph has proved not to convert."""

    def __init__(self, source: Model, calibration: list[Example], name: str) -> None:
        self.source, self.calibration, self.name = source, calibration, name
        self.cut: Cut | None = None
        self.reason = ""

    def converted(self, precision: Precision) -> Converted | Split:
        graph = self.source.graph
        if precision is Precision.FLOAT32:
            try:
                if graph.of_op("Enter", "Switch"):
                    raise TfExploreError("It has the loops or branches of TensorFlow 1.")
                return self._with_the_same_shapes(self._whole(precision))
            except TfExploreError as error:
                self.cut, self.reason = middle_of(graph), str(error)
        if self.cut:
            ends = [dict(zip(_keys(tensors), tensors, strict=True)) for tensors in self.cut[:2]]
            return Split(self.source, Model(self._part(ends[0], ends[1], precision)), self.cut)
        if self.reason:
            raise TfExploreError(f"{self.reason} It has no layers to convert on their own.")
        return self._whole(precision)

    def _with_the_same_shapes(self, model: Converted) -> Converted:
        """TFLite pads what TensorFlow leaves short, as after non-max suppression."""
        for example in self.calibration[:4]:
            right, other = self.source.results(example), model.results(example)
            if changed := [name for name in right if right[name].shape != other[name].shape]:
                model.close()
                raise TfExploreError(f"Converted whole, it gives {listed(changed)} in another shape.")
        return model

    def _whole(self, precision: Precision) -> Converted:
        graph = self.source.graph
        sides = (self.source.inputs, self.source.outputs)
        ends = [dict(zip(_keys(side), (str(graph.tensor(t)) for t in side.values()), strict=True)) for side in sides]
        return Converted(self._part(ends[0], ends[1], precision), self.source)

    def _part(self, inputs: dict[str, str], outputs: dict[str, str], precision: Precision) -> Graph:
        source = self.source
        examples = self.calibration if precision is Precision.INT8 else self.calibration[:1]
        runs = (source.run_on(example, list(inputs.values())) for example in examples)
        entering = [dict(zip(inputs, source.backend().run(*run), strict=True)) for run in runs]
        data = worker.call(
            _convert, _between(source.graph, inputs.values(), outputs.values()), inputs, outputs, precision, entering
        )
        return load_graph(Source(f"{self.name} ({precision})", data))


def _between(graph: Graph, inputs: Iterable[str], outputs: Iterable[str]) -> bytes:
    """What makes an input stands in for it, since the converter would not skip a loop that nothing reads."""
    proto, entries = (
        GraphDef(versions=graph.proto.versions, library=graph.proto.library),
        {graph[n].name for n in inputs},
    )
    needed = graph.wiring.upstream((graph[name].name for name in outputs), stop_at=entries)
    proto.node.extend(node.proto for name, node in graph.by_name.items() if name in needed - entries)
    for name in entries:
        add_stand_in(proto, name, graph[name].dtypes)
    return proto.SerializeToString()


def _keys(names: Iterable[str]) -> list[str]:
    """Distinct names that a signature accepts."""
    keys = [re.sub(r"\W", "_", name.removesuffix(":0")).lstrip("_").lower() for name in names]
    return [key if keys.count(key) == 1 and key[:1].isalpha() else f"t{index}_{key}" for index, key in enumerate(keys)]
