"""Finds the data that accompanies an image, such as labels, and relates its tensors to the image's steps."""

from collections.abc import Iterable, Mapping
from functools import cached_property

from tfexplore.augment.model import PlannedStep, Port
from tfexplore.augment.route.route import Route
from tfexplore.graph import op_types
from tfexplore.graph.tensors import Array, Shape, Tensor
from tfexplore.program.flow import SINKS, SOURCES
from tfexplore.program.program import Op, Program


class SideInputs:
    def __init__(self, route: Route, mixes_images: bool) -> None:
        self.mixes_images = mixes_images
        self.route, self.flow, self.program = route, route.flow, route.program
        last = [route.port.output.node, *self.flow.downstream(route.port.output)]
        sinks = [op for name in last for op, _ in self.program.readers[name] if op.type in SINKS]
        self.outputs = [tensor for sink in sinks[:1] for tensor in sink.inputs]
        self.results = [tensor for tensor in self.outputs if not route.has_pixels(tensor)]

    @cached_property
    def streams_at(self) -> dict[str, frozenset[str]]:
        """For each op, the image's random streams on which it depends."""
        found: dict[str, frozenset[str]] = {}
        for _ in range(2):  # The second pass follows the back edges of loops.
            for op in self.program:
                if op.name not in self.flow.model_ops:
                    own = frozenset({op.chance} & self.route.streams)
                    found[op.name] = own.union(*(found.get(tensor.node, ()) for tensor in op.inputs))  # type: ignore[assignment]
        return found

    @cached_property
    def tensors(self) -> list[Tensor]:
        """The data set's other tensors that end up beside the image, or that meet the image's random values."""
        flow = self.flow
        affected = [op.output for op in self.program if self.streams_at.get(op.name)]
        near = flow.upstream([*self.results, *affected], stop_at=self.route.reached)
        sources = [op for op in flow.in_order(near) if flow.is_source(op)]
        ports = [port for op in sources for port in value_ports(op)]
        later = set().union(*(flow.downstream(port) for port in ports if port != self.route.entry.tensor)) & near
        tensors = [*ports, *(value_ports(op)[0] for op in flow.in_order(later) if not self.streams_at.get(op.name))]
        return [tensor for tensor in tensors if tensor != self.route.entry.tensor and flow.runs_once(tensor)]

    def labels(self, has_boxes: bool) -> Port | None:
        """Return the port of the integers that are filtered with the boxes or, without boxes, of the class label."""
        integers = [tensor for tensor in self.tensors if self.program.dtype(tensor) in ("int32", "int64")]
        if has_boxes:
            found = [t for t in integers if any(self._selects(op, i) for op, i in self.program.readers_of(t))]
        else:
            found = [t for t in integers if self.program[t].type in SOURCES and self.results_from(t)]
            found = found if len(found) == 1 and len(self.program.shape(found[0]) or ()) < 2 else []
        return self._port(found[0]) if found else None

    def at_step(self, step: PlannedStep, entry: Tensor, carriers: Iterable[str]) -> tuple[Tensor, ...]:
        """Return an input's tensors that depend only on the random values up to this step, the latest first."""
        seen = self.streams_at[step.tensor.node].union(*(self.streams_at[s.tensor.node] for s, _ in step.when))
        ops = (op for op in reversed(self.flow.in_order(carriers)) if op.type not in op_types.SWITCHES)
        return *(value_ports(op)[0] for op in ops if self.streams_at[op.name] <= seen), entry

    def carriers(self, entry: Tensor, outputs: Iterable[Tensor]) -> dict[str, list[Tensor]]:
        """Return each op that carries an input's content to these outputs, with the op's inputs that hold it."""
        reached = self.flow.downstream(entry)
        found, pending = {}, list(outputs)
        while pending:
            if (name := pending.pop().node) in reached and name not in found:
                found[name] = self.flow.carried(self.program.ops[name])
                pending += found[name]
        return found

    def _selects(self, op: Op, index: int) -> bool:
        picks = op.type in op_types.SWITCHES or op.type in op_types.GATHERS or op.type == "Reshape"
        return index == 0 and picks and self.meets_randomness(op.inputs[0])

    def meets_randomness(self, tensor: Tensor) -> bool:
        reached = self.flow.downstream(tensor)
        readers = [op for op, _ in self.program.readers_of(tensor)]
        readers += [op for name in reached for op, _ in self.program.readers[name]]
        return any(self.streams_at.get(op.name) for op in readers if op.type not in SINKS)

    def results_from(self, tensor: Tensor) -> list[Tensor]:
        reached = self.flow.downstream(tensor)
        return [result for result in self.results if result == tensor or result.node in reached]

    def _port(self, entry: Tensor) -> Port:
        """Return a port that ends where the image is consumed, or else after the last random op that affects it."""
        ends = self.results_from(entry) or [entry, *self.settled(self.flow.downstream(entry))]
        output = max(ends, key=lambda tensor: len(self.streams_at.get(tensor.node, ())))
        return port_between(entry, output, self.program)

    def final_among(self, ends: Iterable[Tensor]) -> set[Tensor]:
        """Return the tensors that reach the pipeline's results without any more arithmetic."""

        def is_final(end: Tensor) -> bool:
            between = self.flow.in_order(self.carriers(end, self.results))
            return not any(op.type in op_types.ELEMENTWISE for op in between)

        return set(filter(is_final, ends))

    def example(self, entry: Tensor, examples: Mapping[Tensor, Array]) -> Array | None:
        """Return real values of an input, if the graph contains its data."""
        op = self.program[entry]
        return examples.get(self.program.origin(op.inputs[0]) if op.type == op_types.RAGGED_UNPACK else entry)

    def element_shape(self, entry: Tensor) -> Shape | None:
        """Return the shape of an input for one image, without the axis of the batch."""
        shape = self.program.shape(entry)
        return shape[1:] if shape and "N" in self.route.port.layout else shape

    def settled(self, names: Iterable[str]) -> list[Tensor]:
        """Return the results of the named ops that run exactly once in every run."""
        tensors = (value_ports(op)[0] for op in self.flow.in_order(names) if op.type not in op_types.SWITCHES)
        return list(filter(self.flow.runs_once, tensors))


def port_between(entry: Tensor, output: Tensor, program: Program) -> Port:
    is_ragged = program[entry].type == op_types.RAGGED_UNPACK
    return Port(entry, output, program.dtype(entry) or "float32", program.shape(entry), is_ragged=is_ragged)


def value_ports(op: Op) -> list[Tensor]:
    """Return an op's outputs, except for the row splits of a ragged tensor."""
    return op.outputs[-1:] if op.type == op_types.RAGGED_UNPACK else op.outputs
