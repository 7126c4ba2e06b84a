"""Runs TFLite models."""

import loky
import numpy as np

from tfexplore.errors import TfExploreError
from tfexplore.files import PathLike
from tfexplore.graph.graph import Graph
from tfexplore.graph.lite import Address
from tfexplore.graph.tensors import Array, Tensor, numpy_dtype
from tfexplore.graph.wiring import reach
from tfexplore.runtime.formats.runner import Runner
from tfexplore.runtime.hosting import HostedBackend
from tfexplore.worker import Remote

_LiteRtBackend = Remote("tfexplore.runtime.litert.backend:LiteRtBackend")
_CUSTOM_OPS_IN_LITERT = ("TFLite_Detection_PostProcess", "AudioSpectrogram", "Mfcc", "NumericVerify")


class TfLiteRunner(Runner):
    uses_delegate = True
    default_threads = 1
    parallel_threads = min(4, loky.cpu_count())  # More threads than four slow each other down.

    def __init__(self, graph: Graph, checkpoint: PathLike | None) -> None:
        super().__init__(graph, checkpoint)
        self._model, self._schedule = graph.packaging.lite, graph.packaging.schedule
        refused_ops = {name: reason for name in self._model.custom if (reason := _refusal(graph[name].op))}
        for name in (name for operators in self._schedule for name in operators):
            if name in refused_ops:
                self.refusals[name] = refused_ops[name]
            elif inner := next(filter(refused_ops.__contains__, self._nested_operators(name)), None):
                self.refusals[name] = f"it runs {inner!r}, and {refused_ops[inner]}"

    def _nested_operators(self, name: str) -> list[str]:
        """Return the operators in the subgraphs that a loop or a branch runs, at any depth."""

        def called_by(names: list[str]) -> list[int]:
            subgraphs = (index for each in names for index in self._model.calls.get(each, ()))
            return [index for index in subgraphs if 0 <= index < len(self._schedule)]

        subgraphs = reach(called_by([name]), lambda index: called_by(self._schedule[index]))
        return [inner for index in sorted(subgraphs) for inner in self._schedule[index]]

    def start(self, host: type[HostedBackend], optimize: bool, threads: int | None) -> HostedBackend:
        blocked = {
            Address(subgraph, number)
            for subgraph, operators in enumerate(self._schedule)
            for number, name in enumerate(operators)
            if name in self.refusals
        }
        return host(_LiteRtBackend, self.graph.packaging, blocked, optimize, threads or self.default_threads)

    def check_tensor(self, tensor: Tensor) -> None:
        if tensor.port and tensor not in self._model.tensors:
            raise TfExploreError(f"Node {tensor.node!r} has no output {tensor.port}. Check the name.")

    def convert_feed(self, tensor: Tensor, value: Array) -> Array:
        """Cast the value to the tensor's exact type, which LiteRT requires, unless that would lose information."""
        node = self.graph[str(tensor)]
        dtype = numpy_dtype(node.dtype or "")
        if dtype is None or dtype.kind == "O":
            return value
        stored = value.astype(dtype, copy=False) if value.dtype.kind in "biuf" else None
        is_real = node.quantization is not None and value.dtype.kind == "f"
        if stored is None or is_real or (dtype.kind in "biu" and not np.array_equal(stored, value)):
            advice = "Quantise them first, or use tx.Probe, which does that" if is_real else "Convert them first"
            raise TfExploreError(
                f"{node.name!r} takes {dtype}, which cannot hold these {value.dtype} values. {advice}."
            )
        return stored


def _refusal(op: str) -> str | None:
    if op.startswith("Flex"):  # It would pass an op to TensorFlow without the check against the list of allowed ops.
        return f"its op {op} is a Flex op, which needs TensorFlow's kernels inside LiteRT"
    return None if op in _CUSTOM_OPS_IN_LITERT else f"its op {op} is a custom op that LiteRT does not include"
