"""One node of a graph, read as data."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache, cached_property, lru_cache
from sys import intern
from typing import TYPE_CHECKING, Any

from tfexplore import limits, protos
from tfexplore.errors import TfExploreError
from tfexplore.graph.shapes import can_infer
from tfexplore.graph.tensors import Array, Shape, Tensor, decode_attr, decode_shape, dtype_name, node_named

if TYPE_CHECKING:
    from tfexplore.graph.graph import Graph

VARIABLE_OPS = frozenset({"Variable", "VariableV2", "VarHandleOp"})
_SHAPE_DECLARING_OPS = VARIABLE_OPS | {"Placeholder", "PlaceholderV2", "PlaceholderWithDefault"}


class Node:
    """A node: its `op`, `attrs` and constant `value`, and the names of its `inputs` and `consumers`."""

    def __init__(self, graph: Graph, proto: protos.Message) -> None:
        self.graph = graph
        self.proto = proto
        # Interned, so that each name is in memory once, however many nodes read it.
        self.name, self.op = intern(proto.name), intern(proto.op)
        self.input_names = tuple([intern(node_named(written)) for written in proto.input])

    def __repr__(self) -> str:
        return f"<Node {self.name!r}: {self.op}>"

    @property
    def scope(self) -> str:
        return self.name.rpartition("/")[0]

    @property
    def device(self) -> str | None:
        return self.proto.device or None

    @cached_property
    def sources(self) -> list[Tensor]:
        """The tensors that this node reads."""
        return [Tensor.named(written) for written in self.proto.input if not written.startswith("^")]

    @cached_property
    def controls(self) -> list[str]:
        """The nodes that it only waits for."""
        return [written[1:] for written in self.proto.input if written.startswith("^")]

    @property
    def inputs(self) -> list[str]:
        """The nodes that this one reads, in order, then those that it only waits for."""
        return [source.node for source in self.sources] + self.controls

    @property
    def consumers(self) -> list[str]:
        return list(self.graph.wiring.consumers.get(self.name, ()))

    @property
    def attrs(self) -> dict[str, Any]:
        return {name: self.attr(name) for name in sorted(self.proto.attr)}

    def attr(self, name: str, default: Any = None) -> Any:
        """One decoded attribute."""
        try:
            return decode_attr(self.proto.attr[name]) if name in self.proto.attr else default
        except TfExploreError as error:
            raise TfExploreError(f"In node {self.name!r}: {error}") from None

    @property
    def value(self) -> Array | None:
        """The decoded value of a constant; None for other nodes."""
        value: Array | None = self.attr("value") if self.op == "Const" else None
        return value

    @property
    def calls(self) -> list[str]:
        """The library functions that this node runs."""
        library = self.graph.functions
        if not library:
            return []
        named = [name for attr in function_attrs(self.op) for name in _function_names(self.proto, attr)]
        return [name for name in (self.op, *named) if name in library]

    @property
    def dtype(self) -> str | None:
        """The type of the first output, or of what a variable holds."""
        if "dtype" in self.proto.attr:
            return dtype_name(self.proto.attr["dtype"].type)
        return next((dtype for _, dtype in output_ports(self.proto)), None)

    @property
    def dtypes(self) -> list[str | None]:
        return [dtype for _, dtype in output_ports(self.proto)] or [self.dtype]

    @property
    def shape(self) -> Shape | None:
        return self.shape_at(0)

    def shape_at(self, port: int) -> Shape | None:
        """An output's shape, if the file records it or it follows from those that it does."""
        shape = self.recorded_shape(port)
        return (
            self.graph.inferred_shapes.get(Tensor(self.name, port)) if shape is None and can_infer(self.op) else shape
        )

    def recorded_shape(self, port: int) -> Shape | None:
        attrs = self.proto.attr
        if self.op == "Const" and "value" in attrs:
            return decode_shape(attrs["value"].tensor.tensor_shape)
        if self.op in _SHAPE_DECLARING_OPS and "shape" in attrs:
            shape = decode_shape(attrs["shape"].shape)
            return None if shape == () and self.has_legacy_shape else shape
        for name in ("_output_shapes", "output_shapes"):
            if name in attrs:
                shapes = _decode_shapes(attrs[name].SerializeToString())
                return shapes[port] if port < len(shapes) else None
        return None

    @property
    def has_legacy_shape(self) -> bool:
        """Before producer 22, a placeholder's empty shape meant "unknown" rather than "scalar"."""
        return self.op == "Placeholder" and self.graph.proto.versions.producer < 22


def outermost_scope(name: str) -> str:
    return name.partition("/")[0]


@lru_cache(maxsize=4096)
def _decode_shapes(attr: bytes) -> list[Shape | None]:
    return [decode_shape(shape) for shape in protos.new("AttrValue").FromString(attr).list.shape]


@cache
def function_attrs(op: str) -> list[str]:
    definition = protos.op_definitions().get(op)
    return [attr.name for attr in definition.attr if "func" in attr.type] if definition else []


def _function_names(node: protos.Message, attr: str) -> list[str]:
    if attr not in node.attr:
        return []
    return [function.name for function in (node.attr[attr].func, *node.attr[attr].list.func)]


@cache
def _output_arguments(op: str) -> list[tuple[str, int, str, str, str]]:
    definition = protos.op_definitions().get(op)
    outputs = definition.output_arg if definition else []
    return [(out.name, out.type, out.type_attr, out.number_attr, out.type_list_attr) for out in outputs]


def output_ports(node: protos.Message) -> Iterator[tuple[str, str | None]]:
    """For each output of a NodeDef, the name that its op's signature gives it, and its type."""
    attrs = node.attr
    for name, fixed_type, type_attr, number_attr, type_list_attr in _output_arguments(node.op):
        if type_list_attr:
            types = attrs[type_list_attr].list.type if type_list_attr in attrs else ()
            yield from ((name, dtype_name(number)) for number in types)
            continue
        number = fixed_type or (attrs[type_attr].type if type_attr in attrs else _default_type(node.op, type_attr))
        count = (attrs[number_attr].i if number_attr in attrs else 0) if number_attr else 1
        for _ in range(min(count, limits.INLINED_OPS)):
            yield name, dtype_name(number) if number else None


@cache
def _default_type(op: str, name: str) -> int:
    return next((attr.default_value.type for attr in protos.op_definitions()[op].attr if attr.name == name), 0)
