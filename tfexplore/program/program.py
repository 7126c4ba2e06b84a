"""A flattened graph, which has no function calls and uses only low-level control flow ops such as Switch and Merge."""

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

_PASS_THROUGH = op_types.IDENTITIES | op_types.SWITCHES | OpSet("Enter")


@dataclass(eq=False)
class Op:
    """One op of a Program."""

    name: str
    type: str
    inputs: list[Tensor] = field(default_factory=list)
    controls: list[str] = field(default_factory=list)
    proto: NodeDef = field(default_factory=NodeDef)
    node: Node | None = None  # the corresponding node in the user's graph
    callers: tuple[Node, ...] = ()  # the calls that lead to the node's function, outermost first
    stream: str | None = None  # Set for random ops. Ops with the same stream produce the same values.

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
        """Whether this is a Python callback that transforms tensors, rather than one that loads a file by name."""
        return self.type in op_types.PYTHON_CALLBACKS and self.attr("Tin", [])[:1] != ["string"]

    @property
    def chance(self) -> str | None:
        """The source of the op's randomness: its stream, or its name if it calls Python. None if it has neither."""
        return self.stream or (self.name if self.is_python_transform else None)

    def attr(self, name: str, default: Any = None) -> Any:
        return decode_attr(self.proto.attr[name]) if name in self.proto.attr else default

    @property
    def dtypes(self) -> list[str | None]:
        return [dtype for _, dtype in output_ports(self.proto)] or [self.attr("T")]


class Program:
    """The ops by name, in dependency order. The back edges of loops are ignored for the order."""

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
        """For each op, the ops that read one of its outputs, each with the index of the input."""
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
        """Return the shape that the file records for a tensor."""
        op = self[tensor]
        shape: Shape | None = op.node.recorded_shape(tensor.port) if op.node else op.attr("shape")
        if shape is None and op.type == "SparseToDense" and self[op.inputs[0]].type == "ParseExampleV2":
            records = self.shape(self.origin(self[op.inputs[0]].inputs[0]))
            return None if records is None else (*records, None)
        return self._parsed_shape(op, tensor.port) if shape is None and op.type == "ParseExampleV2" else shape

    def _parsed_shape(self, op: Op, port: int) -> Shape | None:
        """The sparse features come first, as indices, values and shapes. The dense and the ragged ones follow."""
        sparse, dense = op.attr("num_sparse", 0), op.attr("dense_shapes", [])
        if not 0 <= (index := port - 3 * sparse) < len(dense):
            return (None, None) if port < sparse else (None,)
        records = self.shape(self.origin(op.inputs[0]))
        return None if records is None or dense[index] is None else (*records, *dense[index])

    def origin(self, tensor: Tensor) -> Tensor:
        return origin(self.ops, tensor)


def origin(ops: dict[str, Op], tensor: Tensor) -> Tensor:
    """Return the source of a tensor, skipping ops such as Identity and Switch that pass it on unchanged."""
    for _ in ops:  # The loop is bounded, because a damaged graph may have a cycle.
        op = ops[tensor.node]
        if op.type not in _PASS_THROUGH or not op.inputs:
            break
        tensor = op.inputs[0]
    return tensor
