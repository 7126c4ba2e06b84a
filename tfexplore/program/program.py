"""A graph flattened for walking: no calls, and only Switch, Merge and their kin for control flow."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from tfexplore.graph import op_types
from tfexplore.graph.nodedefs import output_ports
from tfexplore.graph.op_types import Distribution, OpSet
from tfexplore.graph.structure import Node
from tfexplore.graph.tensors import Shape, Tensor, decode_attr
from tfexplore.graph.wiring import Wiring, in_dependency_order
from tfexplore.protos.messages import NodeDef

_PASSING_ALONG = op_types.IDENTITIES | op_types.SWITCHES | OpSet("Enter")


@dataclass(eq=False)
class Op:
    """One op of a Program."""

    name: str
    type: str
    inputs: list[Tensor] = field(default_factory=list)
    controls: list[str] = field(default_factory=list)
    proto: NodeDef = field(default_factory=NodeDef)
    node: Node | None = None  # where it stands in the user's graph
    callers: tuple[Node, ...] = ()  # the nodes that lead to that one's function, the outermost first
    stream: str | None = None  # of a random op: ops that share a seed share a stream, and so their values

    def __getstate__(self) -> dict[str, Any]:
        attrs = {name: value for name, value in self.proto.attr.items() if not name.startswith("_")}
        proto = NodeDef(op=self.proto.op, attr=attrs)
        return vars(self) | {"proto": proto.SerializeToString(deterministic=True), "node": None, "callers": ()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, proto=NodeDef.FromString(state["proto"]))

    @property
    def output(self) -> Tensor:
        return Tensor(self.name)

    @property
    def outputs(self) -> list[Tensor]:
        return [Tensor(self.name, port) for port in range(len(self.dtypes))]

    @property
    def needs(self) -> list[str]:
        return [tensor.node for tensor in self.inputs] + self.controls

    @property
    def distribution(self) -> Distribution | None:
        return op_types.distribution(self.type)

    @property
    def is_python_transform(self) -> bool:
        """Whether this is a callback that works on tensors, rather than one that loads a file by its name."""
        return self.type in op_types.PYTHON_CALLBACKS and self.attr("Tin", [])[:1] != ["string"]

    @property
    def chance(self) -> str | None:
        """What may make the op's result vary: its stream, or the Python that it calls."""
        return self.stream or (self.name if self.is_python_transform else None)

    def attr(self, name: str, default: Any = None) -> Any:
        return decode_attr(self.proto.attr[name]) if name in self.proto.attr else default

    @property
    def dtypes(self) -> list[str | None]:
        return [dtype for _, dtype in output_ports(self.proto)] or [self.attr("T")]


class Program:
    """Ops by name, each after those that it needs, a loop's back edges aside."""

    def __init__(self, ops: Iterable[Op]) -> None:
        given = {op.name: op for op in ops}

        def needs(name: str) -> list[str]:
            return [need for need in given[name].needs if need in given and given[need].type != "NextIteration"]

        self.ops = {name: given[name] for name in in_dependency_order(given, needs)}

    def __getstate__(self) -> dict[str, Any]:
        return {"ops": self.ops}

    def __iter__(self) -> Iterator[Op]:
        return iter(self.ops.values())

    def __getitem__(self, tensor: Tensor) -> Op:
        return self.ops[tensor.node]

    @cached_property
    def wiring(self) -> Wiring:
        return Wiring.of({op.name: op.needs for op in self})

    @cached_property
    def position(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.ops)}

    @cached_property
    def readers(self) -> dict[str, list[tuple[Op, int]]]:
        """For each op, the ops that read one of its outputs, and as which input."""
        readers = defaultdict(list)
        for op in self:
            for index, tensor in enumerate(op.inputs):
                readers[tensor.node].append((op, index))
        return readers

    def readers_of(self, tensor: Tensor) -> list[tuple[Op, int]]:
        return [(op, index) for op, index in self.readers[tensor.node] if op.inputs[index] == tensor]

    def dtype(self, tensor: Tensor) -> str | None:
        dtypes = self[tensor].dtypes
        return dtypes[tensor.port] if tensor.port < len(dtypes) else None

    def shape(self, tensor: Tensor) -> Shape | None:
        """The shape that the file declares."""
        op = self[tensor]
        if op.node:
            return op.node.recorded_shape(tensor.port)
        shape: Shape | None = op.attr("shape")
        return shape

    def origin(self, tensor: Tensor) -> Tensor:
        return origin(self.ops, tensor)


def origin(ops: dict[str, Op], tensor: Tensor) -> Tensor:
    """The tensor before the ops that only pass it along."""
    for _ in ops:  # bounded, since a damaged graph may have a cycle here
        op = ops[tensor.node]
        if op.type not in _PASSING_ALONG or not op.inputs:
            break
        tensor = op.inputs[0]
    return tensor
