"""A graph as plain data: its nodes, edges and functions. Analyses take a Structure rather than a Graph."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Mapping
from copy import copy
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np

from tfexplore.errors import TfExploreError, unknown_name
from tfexplore.graph import op_types
from tfexplore.graph.columns import Columns
from tfexplore.graph.nodedefs import function_attrs, function_body, named_functions, output_ports
from tfexplore.graph.op_types import Category, OpSet, op_category
from tfexplore.graph.packaging import Packaging
from tfexplore.graph.quantization import Quantization
from tfexplore.graph.shapes import can_infer, infer_shapes
from tfexplore.graph.tensors import Array, Shape, Tensor, decode_attr, decode_shape, dtype_name
from tfexplore.graph.wiring import Mask, Wiring, in_dependency_order, reach
from tfexplore.protos.messages import AttrValue, GraphDef, NodeDef

_SHAPE_DECLARING_OPS = op_types.VARIABLES | op_types.PLACEHOLDERS | OpSet("PlaceholderWithDefault")


class Structure:
    """The nodes of a GraphDef or of one of its library functions. Index it with a node's name to get a Node."""

    def __init__(self, proto: GraphDef, name: str = "graph", packaging: Packaging | None = None) -> None:
        self.proto = proto
        self.name = name
        self.packaging = packaging or Packaging()
        self.owner: Self | None = None  # For a function, the graph whose library contains it.
        self.returns: list[Tensor] = []  # For a function, the tensors that it returns.

    def __len__(self) -> int:
        return len(self.columns) - len(self.arguments)

    def __bool__(self) -> bool:
        return True  # A graph with functions but no nodes has length 0, but is not empty.

    def __contains__(self, name: object) -> bool:
        return name in self.columns.rows or name in self.packaging.aliases

    def __getitem__(self, name: str) -> Node:
        if name in self.columns.rows:
            return self.by_name[name]
        tensor = self.tensor(name)
        node = self.by_name[tensor.node]
        if tensor.port and self.packaging.format.names_every_tensor:
            node = copy(node)
            node.port = tensor.port
        return node

    def tensor(self, name: str) -> Tensor:
        """Return the tensor for a node's name, a name with a port such as "split:1", or a name in a TFLite file."""
        tensor = Tensor(name) if name in self.by_name else self.packaging.aliases.get(name) or Tensor.named(str(name))
        if tensor.node not in self.by_name:
            raise unknown_name(f"node in {self.name}", name, self.by_name)
        return tensor

    @cached_property
    def columns(self) -> Columns:
        """The nodes and edges as arrays, for analyses of the whole graph."""
        return Columns.without_duplicates(self.proto.node)

    @cached_property
    def by_name(self) -> Mapping[str, Node]:
        """The nodes by name. If several nodes have the same name, only the first is included."""
        return _Nodes(self)

    @cached_property
    def by_op(self) -> dict[str, list[str]]:
        """The names of the nodes of each op type."""
        columns = self.columns
        rows = np.split(np.argsort(columns.op_codes, kind="stable"), np.cumsum(np.bincount(columns.op_codes)))
        return dict(zip(columns.op_types, map(columns.named, rows), strict=False))

    def of_op(self, *types: str) -> list[str]:
        """Return the names of the nodes that have one of these op types."""
        return [name for op in types for name in self.by_op.get(op, ())]

    def of_any(self, types: Container[str]) -> list[str]:
        """Return the names of the nodes whose op type is in the set `types`."""
        return self.of_op(*(op for op in self.by_op if op in types))

    def of_category(self, *categories: Category) -> list[str]:
        """Return the names of the nodes whose op belongs to one of these categories."""
        return self.of_op(*(op for op in self.by_op if op_category(op) in categories))

    @cached_property
    def wiring(self) -> Wiring:
        """The producers and consumers of each node."""
        columns = self.columns
        return Wiring(columns.names, columns.rows, columns.sources, columns.targets)

    @property
    def variables(self) -> list[str]:
        """The names of the variables that the graph defines."""
        return self.of_any(op_types.VARIABLES)

    @cached_property
    def weights(self) -> list[str]:
        """The names of the graph's own variables, and of the arguments through which a function receives variables."""
        return self.variables + [name for name in self.of_any(op_types.ARGUMENTS) if self[name].dtype == "resource"]

    @cached_property
    def is_learned(self) -> Mask:
        """A mask of the rows of `columns` that are weights or are computed from one."""
        return self.wiring.forward.reach(self.columns.mask_of(self.weights))

    @property
    def learned(self) -> set[str]:
        """The weights and all the nodes that are computed from them."""
        return set(self.columns.named(self.is_learned))

    @cached_property
    def inferred_shapes(self) -> dict[Tensor, Shape]:
        """The shapes that the file does not record, but that can be inferred from the recorded ones."""
        return infer_shapes(self.by_name, self.wiring.ordered)

    @property
    def is_function(self) -> bool:
        """Whether this is a function in another graph's library."""
        return self.owner is not None

    @property
    def function_name(self) -> str | None:
        """The name of this function, or None if this is the top-level graph."""
        return self.name if self.is_function else None

    @property
    def arguments(self) -> list[str]:
        """The names of a function's arguments. They can be looked up like nodes, but are not counted as nodes."""
        return self.of_op(op_types.ARGUMENT) if self.is_function else []

    @cached_property
    def functions(self) -> Mapping[str, Self]:
        """The library functions by name. Each function is itself a graph."""
        if self.owner is not None:
            return self.owner.functions
        library = {function.signature.name: function for function in self.proto.library.function}
        functions = {}
        for name, definition in library.items():
            body, returns = function_body(definition, library)
            function = functions[name] = type(self)(body, name)
            function.owner, function.returns = self, returns
        return functions

    @property
    def parts(self) -> list[Self]:
        """The top-level graph and its library functions. For a function, this is only the function itself."""
        return [self] if self.is_function else [self, *self.functions.values()]

    @property
    def callers(self) -> list[str]:
        """The names of the nodes that may call a library function."""
        return self.of_op(*(op for op in self.by_op if op in self.functions or function_attrs(op)))

    @cached_property
    def called(self) -> list[str]:
        """The names of the library functions that this graph calls directly."""
        return list(dict.fromkeys(callee for name in self.callers for callee in self[name].calls))

    def called_at_any_depth(self) -> set[str]:
        """Return the names of the library functions that this graph calls, directly or indirectly."""
        return self.with_callees(self.called)

    def with_called_functions(self) -> list[Self]:
        """Return this graph, followed by the library functions that it calls, directly or indirectly."""
        return [self, *(self.functions[name] for name in sorted(self.called_at_any_depth()))]

    def with_callees(self, functions: Iterable[str]) -> set[str]:
        """Return the names of the given functions and of the functions that they call, directly or indirectly."""
        return reach(functions, lambda name: self.functions[name].called)

    @cached_property
    def inlined_sizes(self) -> dict[str, int]:
        """The number of ops in each library function after its calls, branches and loops are inlined."""
        if self.owner is not None:
            return self.owner.inlined_sizes
        sizes: dict[str, int] = {}
        for name in in_dependency_order(self.functions, lambda name: self.functions[name].called):
            sizes[name] = self.functions[name].inlined_size(sizes)
        return sizes

    def inlined_size(self, sizes: Mapping[str, int]) -> int:
        """Return the number of ops in this graph after inlining, given the inlined `sizes` of its functions."""
        calls = self.of_any(op_types.RUNNING_FUNCTIONS) + self.of_any(self.functions)
        return len(self) + sum(sizes.get(callee, 0) for name in calls for callee in self[name].calls)

    def runs_any(self, types: Container[str]) -> bool:
        """Return whether this graph, or any function that it calls, has an op whose type is in `types`."""
        return any(part.of_any(types) for part in self.with_called_functions())


class _Nodes(Mapping[str, "Node"]):
    """A mapping from names to nodes that creates each Node on first access."""

    def __init__(self, graph: Structure) -> None:
        self._graph, self._rows = graph, graph.columns.rows
        self._made: dict[str, Node] = {}

    def __getitem__(self, name: str) -> Node:
        if name not in self._made:
            self._made[name] = Node(self._graph, self._graph.columns.protos[self._rows[name]])
        return self._made[name]

    def __contains__(self, name: object) -> bool:
        return name in self._rows

    def __iter__(self) -> Iterator[str]:
        return iter(self._rows)

    def __len__(self) -> int:
        return len(self._rows)


class Node:
    """One node of a graph, as returned by `graph[name]`.

    Attributes:
        name: The full name of the node, including its scopes.
        op: The op type, such as "Conv2D".
    """

    port = 0  # The output that `dtype` and `shape` describe.

    def __init__(self, graph: Structure, proto: NodeDef) -> None:
        self.graph = graph
        self.proto = proto
        self.name, self.op = proto.name, proto.op

    def __repr__(self) -> str:
        return f"<Node {self.name!r}: {self.op}>"

    @property
    def scope(self) -> str:
        """The part of the node's name before the last slash."""
        return self.name.rpartition("/")[0]

    @property
    def device(self) -> str | None:
        """The device that the node is pinned to, if any."""
        return self.proto.device or None

    @cached_property
    def sources(self) -> list[Tensor]:
        """The tensors that this node reads."""
        return [Tensor.named(written) for written in self.proto.input if not written.startswith("^")]

    @cached_property
    def controls(self) -> list[str]:
        """The names of the node's control inputs, which must run first but pass no data."""
        return [written[1:] for written in self.proto.input if written.startswith("^")]

    @property
    def inputs(self) -> list[str]:
        """The names of the nodes that this node reads, in order, followed by its control inputs."""
        return [source.node for source in self.sources] + self.controls

    @property
    def input_names(self) -> tuple[str, ...]:
        """The names in `inputs`, as a tuple. This property is kept for compatibility with the first release."""
        return tuple(self.inputs)

    @property
    def consumers(self) -> list[str]:
        """The names of the nodes that have this node as a data input or a control input."""
        return list(self.graph.wiring.consumers[self.name])

    @property
    def attrs(self) -> dict[str, Any]:
        """All the node's attributes, decoded to Python and NumPy values."""
        return {name: self.attr(name) for name in sorted(self.proto.attr)}

    def attr(self, name: str, default: Any = None) -> Any:
        """Return the decoded attribute `name`, or `default` if the node does not have it."""
        try:
            return decode_attr(self.proto.attr[name]) if name in self.proto.attr else default
        except TfExploreError as error:
            raise TfExploreError(f"In node {self.name!r}: {error}") from None

    @property
    def value(self) -> Array | None:
        """The decoded value of a constant, or None for any other node."""
        value: Array | None = self.attr("value") if self.op == "Const" else None
        return value

    @property
    def quantization(self) -> Quantization | None:
        """The scale, zero point and axis of a quantised TFLite tensor, or None if the tensor is not quantised."""
        return self.graph.packaging.quantization.get(Tensor(self.name, self.port))

    @property
    def real_value(self) -> Array | None:
        """The dequantised value of a constant. It equals `value` if the constant is not quantised."""
        value = self.value
        return self.quantization.real(value) if self.quantization and value is not None else value

    @property
    def calls(self) -> list[str]:
        """The names of the library functions that this node calls."""
        library = self.graph.functions
        return [name for name in (self.op, *named_functions(self.proto)) if name in library] if library else []

    @property
    def dtype(self) -> str | None:
        """The data type of the first output. For a variable, this is the type of its value."""
        if self.port:
            return dict(enumerate(self.dtypes)).get(self.port)
        if "dtype" in self.proto.attr:
            return dtype_name(self.proto.attr["dtype"].type)
        return next((dtype for _, dtype in output_ports(self.proto)), None)

    @property
    def dtypes(self) -> list[str | None]:
        """The data type of each output."""
        return [dtype for _, dtype in output_ports(self.proto)] or self.attr("_output_dtypes") or [self.attr("dtype")]

    @property
    def shape(self) -> Shape | None:
        """The shape of the first output, with None for each dynamic dimension. It is None if the rank is unknown."""
        return self.shape_at(self.port)

    def shape_at(self, port: int) -> Shape | None:
        """Return the recorded or inferred shape of output `port`, or None if it is unknown."""
        shape = self.recorded_shape(port)
        if shape is None and can_infer(self.op):
            return self.graph.inferred_shapes.get(Tensor(self.name, port))
        return shape

    def recorded_shape(self, port: int) -> Shape | None:
        """Return the shape that the file records for output `port`, or None if it records none."""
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
        """Whether this is a placeholder from before GraphDef version 22, when an empty shape meant "unknown"."""
        return self.op == "Placeholder" and self.graph.proto.versions.producer < 22


@lru_cache(maxsize=4096)
def _decode_shapes(attr: bytes) -> list[Shape | None]:
    return [decode_shape(shape) for shape in AttrValue.FromString(attr).list.shape]
