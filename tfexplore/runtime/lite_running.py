"""Which operators of a TFLite model may run, and the feeds that it takes."""

import numpy as np

from tfexplore.errors import TfExploreError
from tfexplore.graph.graph import Graph
from tfexplore.graph.lite import Address, LiteModel
from tfexplore.graph.structure import Node
from tfexplore.graph.tensors import Array, numpy_dtype
from tfexplore.graph.wiring import reach
from tfexplore.runtime.hosting import HostedBackend
from tfexplore.worker import Remote

_litert_backend = Remote("tfexplore.runtime.litert.backend:LiteRtBackend")
_CUSTOM_OPS_IN_LITERT = ("TFLite_Detection_PostProcess", "AudioSpectrogram", "Mfcc", "NumericVerify")


class LiteRunnable:
    def __init__(self, graph: Graph, model: LiteModel) -> None:
        self._model, self._packaging = model, graph.packaging
        self.notes: list[str] = []
        own = {name: why for name in model.custom if (why := _refusal(graph[name].op))}
        self.refusals = {}
        for name in (name for operators in graph.packaging.schedule for name in operators):
            called = reach(self._called_by([name]), lambda index: self._called_by(graph.packaging.schedule[index]))
            inner = next(
                (node for index in sorted(called) for node in graph.packaging.schedule[index] if node in own), None
            )
            if why := own.get(name) or (inner and f"it runs {inner!r}, and {own[inner]}"):
                self.refusals[name] = why

    def _called_by(self, names: list[str]) -> list[int]:
        count = len(self._packaging.schedule)
        return [index for name in names for index in self._model.calls.get(name, ()) if 0 <= index < count]

    def start(self, delegate: bool, threads: int | None) -> HostedBackend:
        blocked = {
            Address(subgraph, number)
            for subgraph, operators in enumerate(self._packaging.schedule)
            for number, name in enumerate(operators)
            if name in self.refusals
        }
        return HostedBackend(_litert_backend, self._packaging, blocked, delegate, threads)


def _refusal(op: str) -> str | None:
    """No Flex op runs, since that would hand TensorFlow an op past the allow-list."""
    if op.startswith("Flex"):
        return f"its op {op} is a Flex op, which needs TensorFlow's kernels inside LiteRT"
    return None if op in _CUSTOM_OPS_IN_LITERT else f"its op {op} is a custom op that LiteRT does not include"


def as_stored(value: Array, node: Node) -> Array:
    """A feed in its tensor's own type, which LiteRT insists on."""
    dtype = numpy_dtype(node.dtype or "")
    if dtype is None or dtype.kind == "O":
        return value
    stored = value.astype(dtype) if value.dtype.kind in "biuf" else None
    is_real = node.quantization is not None and value.dtype.kind == "f"
    if stored is None or is_real or (dtype.kind in "biu" and not np.array_equal(stored, value)):
        advice = "Quantise them, or use tx.Probe, which does" if is_real else "Convert them first"
        raise TfExploreError(f"{node.name!r} takes {dtype}, and these {value.dtype} values do not fit that. {advice}.")
    return stored
