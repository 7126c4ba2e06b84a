"""Finds the boxes and labels that travel with an image, and which of their tensors go with which step."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

from tfexplore.augment.model import PlannedStep
from tfexplore.augment.route.route import Route
from tfexplore.graph import op_types
from tfexplore.graph.op_types import OpSet
from tfexplore.graph.tensors import Tensor
from tfexplore.program.flow import SINKS, SOURCES
from tfexplore.program.program import Op

_KEEPING_FORM = (
    op_types.ELEMENTWISE | op_types.SELECTS | op_types.GATHERS | OpSet("Identity|Switch|Merge|ClipByValue|Cast")
)
_FINISHING = op_types.CLIPS | OpSet("Reshape|Identity")


class Endpoints(NamedTuple):
    entry: Tensor
    output: Tensor


class Companions:
    def __init__(self, route: Route, output: Tensor) -> None:
        self.route, self.flow, self.program = route, route.flow, route.program
        last = [output.node, *self.flow.onward(output)]
        sinks = [op for name in last for op, _ in self.program.readers[name] if op.type in SINKS]
        self.results = [tensor for sink in sinks[:1] for tensor in sink.inputs if not route.has_pixels(tensor)]

    @cached_property
    def streams_at(self) -> dict[str, frozenset[str]]:
        """For each op, which of the image's draws it depends on."""
        found: dict[str, frozenset[str]] = {}
        for _ in range(2):  # the second pass follows loops' back edges
            for op in self.program:
                if op.name not in self.flow.learned:
                    own = frozenset({op.stream} & self.route.streams)
                    found[op.name] = own.union(*(found.get(tensor.node, ()) for tensor in op.inputs))  # type: ignore[assignment]
        return found

    @cached_property
    def side_data(self) -> list[Tensor]:
        """Tensors that come from the data set, before any draw, and end up beside the image or its draws."""
        flow = self.flow
        steered = [op.output for op in self.program if self.streams_at.get(op.name)]
        near = flow.behind([*self.results, *steered], stop_at=self.route.reached)
        sources = [op for op in flow.in_order(near) if op.type in SOURCES]
        ports = [Tensor(op.name, port) for op in sources for port in range(len(op.dtypes))]
        later = set().union(*(flow.onward(port) for port in ports if port != self.route.entry.tensor)) & near
        tensors = [*ports, *(op.output for op in flow.in_order(later) if not self.streams_at.get(op.name))]
        return [tensor for tensor in tensors if tensor != self.route.entry.tensor and flow.is_settled(tensor)]

    def boxes(self, entry: Tensor | None = None) -> Endpoints | None:
        candidates = [entry] if entry else [tensor for tensor in self.side_data if self._holds_boxes(tensor)]
        steered = [tensor for tensor in candidates if self._is_steered(tensor) or entry]
        rank = len(self.route.layouts[self.route.entry.tensor.node]) - 1
        passing = [t for t in candidates if self._result_from(t) and len(self.program.shape(t) or ()) == rank]
        found = next(iter(steered + passing), None)
        return self._endpoints(found, self._still_boxes(found).__contains__) if found else None

    def labels(self, has_boxes: bool) -> Endpoints | None:
        """The integers that are kept or dropped with the boxes; or, without boxes, the one class label."""
        integers = [tensor for tensor in self.side_data if self.program.dtype(tensor) in ("int32", "int64")]
        if has_boxes:
            found = [t for t in integers if any(self._selects(op, i) for op, i in self.program.readers_of(t))]
        else:
            found = [t for t in integers if self.program[t].type in SOURCES and self._result_from(t)]
            found = found if len(found) == 1 and len(self.program.shape(found[0]) or ()) < 2 else []
        return self._endpoints(found[0], lambda _: True) if found else None

    def at_step(self, step: PlannedStep, endpoints: Endpoints) -> tuple[Tensor, ...]:
        """A companion's tensors that depend on no draw that the step has not yet seen, the latest first."""
        seen = self.streams_at[step.tensor.node].union(*(self.streams_at[s.tensor.node] for s, _ in step.when))
        ops = reversed(self.flow.in_order(self.way(endpoints)))
        return (
            *(op.output for op in ops if op.type not in op_types.SWITCHES and self.streams_at[op.name] <= seen),
            endpoints.entry,
        )

    def way(self, endpoints: Endpoints) -> set[str]:
        """The ops that carry a companion's content from its entry to its output."""
        reached = self.flow.onward(endpoints.entry)
        ops, pending = set(), [endpoints.output]
        while pending:
            if (name := pending.pop().node) in reached and name not in ops:
                ops.add(name)
                pending += self.flow.carried(self.program.ops[name])
        return ops

    def _selects(self, op: Op, index: int) -> bool:
        picks = op.type in op_types.SWITCHES or op.type in op_types.GATHERS or op.type == "Reshape"
        return index == 0 and picks and self._is_steered(op.inputs[0])

    def _is_steered(self, tensor: Tensor) -> bool:
        reached = self.flow.onward(tensor)
        readers = [op for op, _ in self.program.readers_of(tensor)]
        readers += [op for name in reached for op, _ in self.program.readers[name]]
        return any(self.streams_at.get(op.name) for op in readers if op.type not in SINKS)

    def _result_from(self, tensor: Tensor) -> Tensor | None:
        reached = self.flow.onward(tensor)
        return next((result for result in self.results if result == tensor or result.node in reached), None)

    def _endpoints(self, entry: Tensor, fits: Callable[[Tensor], bool]) -> Endpoints:
        """To where the image's queue or function takes it; else to just after the last draw that moves it."""
        reached = self.flow.onward(entry)
        results = [result for result in self.results if result == entry or result.node in reached]
        results = [result for result in results if self.program.shape(result) is None or fits(result)]
        settled = [op.output for op in self.flow.in_order(reached) if self.flow.is_settled(op.output)]
        ends = results or [entry, *(t for t in settled if self.program[t].type not in op_types.SWITCHES and fits(t))]
        end = max(ends, key=lambda tensor: len(self.streams_at.get(tensor.node, ())))
        return Endpoints(entry, end if results else self._finished(end, reached, fits))

    def _finished(self, end: Tensor, reached: set[str], fits: Callable[[Tensor], bool]) -> Tensor:
        """Moving boxes into a crop takes several ops: on through those that use a draw or clip."""
        for op in self.flow.in_order(self.flow.onward(end)):
            settings = [tensor for tensor in op.inputs if tensor.node not in reached]
            goes_on = op.type in _FINISHING or self.flow.draws_behind(settings, stop_at=reached)
            if end in self.flow.carried(op) and goes_on and fits(op.output) and self.flow.is_settled(op.output):
                end = op.output
        return end

    def _still_boxes(self, entry: Tensor) -> set[Tensor]:
        """The tensors after the entry that are boxes, rather than their corners, areas or overlaps."""
        boxes = {entry}
        for op in self.flow.in_order(self.flow.onward(entry)):
            keeps_form = op.type in _KEEPING_FORM and not boxes.isdisjoint(self.flow.carried(op))
            if self._holds_boxes(op.output) or (keeps_form and self.program.shape(op.output) is None):
                boxes |= {op.output, Tensor(op.name, 1)} if op.type in op_types.SWITCHES else {op.output}
        return boxes

    def _holds_boxes(self, tensor: Tensor) -> bool:
        if not (self.program.dtype(tensor) or "").startswith("float"):
            return False
        shape, op = self.program.shape(tensor), self.program[tensor]
        if shape is not None and (len(shape) < 2 or shape[-1] is not None):
            return len(shape) in (2, 3) and shape[-1] == 4
        if op.type == "Reshape":
            return (self.flow.constants.entries(op.inputs[1]) or [])[-1:] == [4]
        if op.type == "Transpose":
            return _joins_four(self.program[op.inputs[0]])
        readers = [reader for reader, _ in self.program.readers_of(tensor)]
        is_split = any(reader.attr("num_split", reader.attr("num")) == 4 for reader in readers)
        return is_split or (_joins_four(op) and not any(reader.type == "Transpose" for reader in readers))


def _joins_four(op: Op) -> bool:
    return op.type in op_types.JOINS and op.attr("N") == 4
