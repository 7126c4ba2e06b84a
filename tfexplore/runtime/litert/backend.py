"""The Backend that runs a TFLite model in LiteRT's Interpreter."""

import struct
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, lru_cache
from importlib.metadata import version
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from tfexplore.errors import Argument, TfExploreError
from tfexplore.graph.lite import Address
from tfexplore.graph.packaging import Packaging
from tfexplore.graph.tensors import Array, Tensor
from tfexplore.runtime.backend import Feeds, ProfiledRun, Request
from tfexplore.runtime.litert.cutting import Part, cut
from tfexplore.runtime.litert.private import OtherSubgraph
from tfexplore.runtime.litert.profiler import Profiler
from tfexplore.runtime.litert.serialization import pack, unpack

_CACHED_INTERPRETERS = 4


@contextmanager
def _explain_errors() -> Iterator[None]:
    try:
        yield
    except (RuntimeError, ValueError, IndexError, TypeError, OverflowError, struct.error) as error:
        reason = " ".join(str(error).split())[:400].rstrip(".")
        raise TfExploreError(
            f"LiteRT cannot run the model: {reason}. Compare the feeds with graph.summary(), or convert it again."
        ) from None


class LiteRtBackend:
    """Runs a TFLite model. If it has `blocked` operators, LiteRT gets only the part of it that each run needs."""

    def __init__(self, packaging: Packaging, blocked: set[Address], delegate: bool, threads: int) -> None:
        self._packaging, self.model, self.schedule = packaging, packaging.lite, packaging.schedule
        if self.model.has_unknown_fields:
            self.model = replace(self.model, data=pack(unpack(self.model.data), 0), has_unknown_fields=False)
        self.blocked, self.delegate, self.threads = blocked, delegate, threads
        self.settings: dict[str, object] = {
            "runtime": f"LiteRT {version('ai-edge-litert')}",
            "delegate": "XNNPACK" if delegate else "none",
        }
        self._unpacked_weights = {self.model.tensors[Tensor(name)] for name in packaging.unpacking_nodes}
        self._interpreter = lru_cache(_CACHED_INTERPRETERS)(self._new_interpreter)
        self._whole_part = cache(self._whole_subgraph)
        self._profilers: dict[object, Profiler] = {}

    def with_data(self, data: bytes) -> "LiteRtBackend":
        """Return a backend for an edited copy of the model, whose tensors and operators have the same numbers."""
        packaging = replace(self._packaging, lite=replace(self.model, data=data))
        return LiteRtBackend(packaging, self.blocked, self.delegate, self.threads)

    @_explain_errors()
    def run(self, request: Request) -> list[Array | None]:
        addresses = self._addresses(request)
        groups: dict[tuple[int, bool], list[Address]] = defaultdict(list)
        for address in filter(None, addresses):
            # XNNPACK unpacks weights into its own memory, and never writes their tensors.
            groups[address.subgraph, self.delegate and address not in self._unpacked_weights].append(address)
        values: dict[Address, Array] = {}
        for (_, delegate), wanted in groups.items():
            interpreter = self._load(*self._part(wanted, request.feeds), delegate)
            interpreter.invoke()
            values |= {address: np.asarray(interpreter.get_tensor(address.number)) for address in wanted}
        return [values[address] if address else None for address in addresses]

    @_explain_errors()
    def prepare(self, request: Request) -> Callable[[], object]:
        interpreter = self._load(*self._timed_part(request), self.delegate, is_timed=True)
        invoke: Callable[[], None] = interpreter.invoke
        return _explain_errors()(invoke)

    @_explain_errors()
    def profile(self, request: Request) -> ProfiledRun:
        part, inputs = self._timed_part(request)
        return self._profiler(part, inputs).run(list(inputs.values()))

    def close(self) -> None:
        self._interpreter.cache_clear()
        while self._profilers:
            self._profilers.popitem()[1].close()

    def _addresses(self, request: Request) -> list[Address | None]:
        return [self.model.tensors.get(Tensor.named(name)) for name in request.fetches]

    def _timed_part(self, request: Request) -> tuple[Part, dict[int, Array]]:
        wanted = list(filter(None, self._addresses(request)))
        if len({address.subgraph for address in wanted}) != 1:
            raise TfExploreError("The outputs to time must be in one signature. Choose ", Argument("signature"), ".")
        return self._part(wanted, request.feeds)

    def _part(self, wanted: list[Address], feeds: Feeds) -> tuple[Part, dict[int, Array]]:
        """Return the part that computes tensors of one subgraph, and its input values by tensor number."""
        subgraph = wanted[0].subgraph
        fed = {self.model.tensors[Tensor.named(name)]: value for name, value in feeds.items()}
        inputs = {address.number: value for address, value in sorted(fed.items()) if address.subgraph == subgraph}
        return Part(subgraph, tuple(inputs), tuple(sorted({address.number for address in wanted}))), inputs

    def _whole_subgraph(self, subgraph: int) -> Part:
        table = schema.Model.GetRootAs(self.model.data).Subgraphs(subgraph)
        inputs = {table.Inputs(index) for index in range(table.InputsLength())}
        outputs = {table.Outputs(index) for index in range(table.OutputsLength())}
        return Part(subgraph, tuple(sorted(inputs)), tuple(sorted(outputs)))

    def _load(self, part: Part, inputs: dict[int, Array], delegate: bool, is_timed: bool = False) -> Any:
        """Return an interpreter for the part, with its inputs set. A timed one computes nothing but the part."""
        whole = self._whole_part(part.subgraph)
        if not self.blocked and (part == whole if is_timed else part.inputs == whole.inputs):
            needs_inner_tensors = not set(whole.outputs).issuperset(part.outputs)
            interpreter = self._interpreter(None, delegate, needs_inner_tensors)
        else:
            interpreter = self._interpreter(part, delegate, False)
        if part.subgraph:
            interpreter = OtherSubgraph(interpreter, part.subgraph)
        for number, value in inputs.items():
            if value.ndim:  # LiteRT does nothing if the shape is unchanged.
                interpreter.resize_tensor_input(number, np.array(value.shape, np.int32))
        interpreter.allocate_tensors()
        for number, value in inputs.items():
            interpreter.set_tensor(number, value)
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

    def _profiler(self, part: Part, inputs: dict[int, Array]) -> Profiler:
        """Return a profiler for the part. It needs fixed output shapes, which are taken from one ordinary run."""
        shapes = {number: value.shape for number, value in inputs.items()}
        if (key := (part, *shapes.values())) not in self._profilers:
            interpreter = self._load(part, inputs, self.delegate, is_timed=True)
            interpreter.invoke()
            shapes |= {number: np.shape(interpreter.get_tensor(number)) for number in part.outputs}
            data, kept = cut(self.model.data, part, self.blocked, shapes)
            names = list(self.schedule)
            names[part.subgraph] = [names[part.subgraph][number] for number in kept]
            self._profilers[key] = Profiler(data, names, self.delegate, self.threads)
        return self._profilers[key]
