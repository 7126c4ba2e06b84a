"""The Backend that runs a TFLite model in LiteRT's Interpreter."""

import struct
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from importlib.metadata import version
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from tfexplore.errors import TfExploreError
from tfexplore.graph.lite import Address
from tfexplore.graph.packaging import Packaging
from tfexplore.graph.tensors import Array, Tensor
from tfexplore.runtime.backend import Feeds, TimedRuns
from tfexplore.runtime.litert.cutting import Part, cut
from tfexplore.runtime.litert.profiler import Profiler

_KEPT_INTERPRETERS = 4


@contextmanager
def _explaining() -> Iterator[None]:
    try:
        yield
    except (RuntimeError, ValueError, IndexError, TypeError, OverflowError, struct.error) as error:
        reason = " ".join(str(error).split())[:400].rstrip(".")
        raise TfExploreError(
            f"LiteRT cannot run the model: {reason}. Check the feeds against graph.summary(), or convert it again."
        ) from None


class LiteRtBackend:
    """`blocked` operators never reach LiteRT: a model that has some is cut down to what each run needs."""

    def __init__(self, packaging: Packaging, blocked: set[Address], delegate: bool, threads: int | None) -> None:
        self.model, self.blocked, self.delegate, self.threads = packaging.lite, blocked, delegate, threads or 1
        self.schedule = packaging.schedule
        self.unpacked = {self.model.tensors[Tensor(name)] for name in packaging.unpacking_nodes}
        self._interpreter = lru_cache(_KEPT_INTERPRETERS)(self._new_interpreter)
        self._profilers: dict[object, Profiler] = {}

    @_explaining()
    def run(self, fetches: list[str], feeds: Feeds) -> list[Array | None]:
        addresses = [self.model.tensors.get(Tensor.named(name)) for name in fetches]
        values: dict[Address, Array] = {}
        groups: dict[tuple[int, bool], list[Address | None]] = defaultdict(list)
        for address in filter(None, addresses):
            # XNNPACK unpacks weights into memory of its own, and leaves their tensors unwritten.
            groups[address.subgraph, self.delegate and address not in self.unpacked].append(address)
        for (subgraph, delegate), wanted in groups.items():
            part, given = self._part(subgraph, wanted, feeds)
            interpreter = self._fed(part, given, delegate)
            interpreter._interpreter.Invoke(subgraph)
            values |= {Address(subgraph, n): np.asarray(interpreter.get_tensor(n, subgraph)) for n in part.outputs}
        return [values[address] if address else None for address in addresses]

    @_explaining()
    def time(self, fetches: list[str], feeds: Feeds, runs: int, traced: bool) -> TimedRuns:
        addresses = [self.model.tensors.get(Tensor.named(name)) for name in fetches]
        subgraphs = {address.subgraph for address in addresses if address}
        if len(subgraphs) != 1:
            raise TfExploreError("The outputs to time must belong to one signature. Choose it with signature=.")
        part, given = self._part(subgraphs.pop(), addresses, feeds)
        settings = {"threads": self.threads, "runtime": f"LiteRT {version('ai-edge-litert')}"}
        settings["delegate"] = "XNNPACK" if self.delegate else "none"
        if traced:
            profiler = self._profiler(part, given)
            profiled = [profiler.run(list(given.values())) for _ in range(runs)]
            return TimedRuns([ms for ms, _ in profiled], [events for _, events in profiled], settings)
        invoke, wall_ms = self._fed(part, given, self.delegate, is_timed=True)._interpreter.Invoke, []
        for _ in range(runs):
            start = time.perf_counter()
            invoke(part.subgraph)
            wall_ms.append(1000 * (time.perf_counter() - start))
        return TimedRuns(wall_ms, [], settings)

    def close(self) -> None:
        self._interpreter.cache_clear()
        while self._profilers:
            self._profilers.popitem()[1].close()

    def _part(self, subgraph: int, wanted: list[Address | None], feeds: Feeds) -> tuple[Part, dict[int, Array]]:
        fed = {self.model.tensors[Tensor.named(name)]: value for name, value in feeds.items()}
        given = {address.number: value for address, value in sorted(fed.items()) if address.subgraph == subgraph}
        outputs = sorted({address.number for address in wanted if address and address.subgraph == subgraph})
        return Part(subgraph, tuple(given), tuple(outputs)), given

    def _fed(self, part: Part, given: dict[int, Array], delegate: bool, is_timed: bool = False) -> Any:
        table = schema.Model.GetRootAs(self.model.data).Subgraphs(part.subgraph)
        inputs = {table.Inputs(index) for index in range(table.InputsLength())}
        outputs = {table.Outputs(index) for index in range(table.OutputsLength())}
        is_whole = not self.blocked and inputs == set(part.inputs)
        looks_inside = not outputs.issuperset(part.outputs)
        if is_whole and not (is_timed and outputs != set(part.outputs)):
            interpreter = self._interpreter(None, delegate, looks_inside)
        else:
            interpreter = self._interpreter(part, delegate, False)
        wrapper = interpreter._interpreter  # the public methods reach only the first subgraph, or a signature's
        for number, value in given.items():
            if tuple(wrapper.TensorSize(number, part.subgraph)) != value.shape:
                wrapper.ResizeInputTensor(number, np.array(value.shape, np.int32), False, part.subgraph)
        wrapper.AllocateTensors(part.subgraph)
        for number, value in given.items():
            wrapper.SetTensor(number, value, part.subgraph)
        return interpreter

    def _new_interpreter(self, part: Part | None, delegate: bool, keeps_tensors: bool) -> Any:
        return Interpreter(
            model_content=cut(self.model.data, part, self.blocked, {}).data if part else self.model.data,
            num_threads=self.threads,
            experimental_op_resolver_type=(
                OpResolverType.AUTO if delegate else OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
            ),
            experimental_preserve_all_tensors=keeps_tensors,
        )

    def _profiler(self, part: Part, given: dict[int, Array]) -> Profiler:
        """It needs the sizes of the inputs and outputs beforehand, which one plain run shows."""
        shapes = {number: value.shape for number, value in given.items()}
        if (key := (part, *shapes.values())) not in self._profilers:
            interpreter = self._fed(part, given, self.delegate, is_timed=True)
            interpreter._interpreter.Invoke(part.subgraph)
            shapes |= {number: np.shape(interpreter.get_tensor(number, part.subgraph)) for number in part.outputs}
            data, kept = cut(self.model.data, part, self.blocked, shapes)
            names = list(self.schedule)
            names[part.subgraph] = [names[part.subgraph][number] for number in kept]
            self._profilers[key] = Profiler(data, names, self.delegate, self.threads)
        return self._profilers[key]
