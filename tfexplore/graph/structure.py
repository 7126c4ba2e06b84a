"""A graph as plain data: its nodes, how they are wired, and its functions. Analyses take this, not the Graph."""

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
    """The nodes of a GraphDef, or of one of its library functions. Index it by name for a Node."""

    def __init__(self, proto: GraphDef, name: str = "graph", packaging: Packaging | None = None) -> None:
        self.proto = proto
        self.name = name
        self.packaging = packaging or Packaging()
        self.owner: Self | None = None  # of a function: the graph whose library holds it
        self.returns: list[Tensor] = []  # of a function

    def __len__(self) -> int:
        return len(self.columns) - len(self.arguments)

    def __bool__(self) -> bool:
        return True  # a graph that is all functions is not empty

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
        """The tensor that `name` means: a node's first, one such as "split:1", or one that a TFLite file names."""
        tensor = Tensor(name) if name in self.by_name else self.packaging.aliases.get(name) or Tensor.named(str(name))
        if tensor.node not in self.by_name:
            raise unknown_name(f"node in {self.name}", name, self.by_name)
        return tensor

    @cached_property
    def columns(self) -> Columns:
        """The nodes and edges as arrays, for analyses of all of them at once."""
        return Columns.of_distinct(self.proto.node)

    @cached_property
    def by_name(self) -> Mapping[str, Node]:
        """Each node under its name. Of nodes with the same name, the first counts."""
        return _Nodes(self)

    @cached_property
    def by_op(self) -> dict[str, list[str]]:
        """The names of the nodes of each op type."""
        columns = self.columns
        rows = np.split(np.argsort(columns.op_codes, kind="stable"), np.cumsum(np.bincount(columns.op_codes)))
        return dict(zip(columns.op_types, map(columns.named, rows), strict=False))

    def of_op(self, *types: str) -> list[str]:
        """The names of the nodes of these op types."""
        return [name for op in types for name in self.by_op.get(op, ())]

    def of_any(self, types: Container[str]) -> list[str]:
        """The names of the nodes whose op type is in a set."""
        return self.of_op(*(op for op in self.by_op if op in types))

    def of_category(self, *categories: Category) -> list[str]:
        """The names of the nodes that do one of these sorts of work."""
        return self.of_op(*(op for op in self.by_op if op_category(op) in categories))

    @cached_property
    def wiring(self) -> Wiring:
        """Which node feeds which."""
        columns = self.columns
        return Wiring(columns.names, columns.rows, columns.sources, columns.targets)

    @property
    def variables(self) -> list[str]:
        """The variables that the graph defines."""
        return self.of_any(op_types.VARIABLES)

    @cached_property
    def weights(self) -> list[str]:
        """The graph's own variables, and those that a traced function takes as handles."""
        return self.variables + [name for name in self.of_any(op_types.ARGUMENTS) if self[name].dtype == "resource"]

    @cached_property
    def is_learned(self) -> Mask:
        """For each row of `columns`, whether it is a weight or is computed from one."""
        return self.wiring.forward.reach(self.columns.marking(self.weights))

    @property
    def learned(self) -> set[str]:
        """The weights, and all that is computed from them."""
        return set(self.columns.named(self.is_learned))

    @cached_property
    def inferred_shapes(self) -> dict[Tensor, Shape]:
        """The shapes that the file leaves out, where they follow from those that it records."""
        return infer_shapes(self.by_name, self.wiring.ordered)

    @property
    def is_function(self) -> bool:
        """Whether this is a function in another graph's library."""
        return self.owner is not None

    @property
    def arguments(self) -> list[str]:
        """A function's arguments. They can be indexed like nodes, but do not count as nodes."""
        return self.of_op(op_types.ARGUMENT) if self.is_function else []

    @cached_property
    def functions(self) -> Mapping[str, Self]:
        """The function library by name, each function as a graph."""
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
        """The top level and each library function; of a function, only itself."""
        return [self] if self.is_function else [self, *self.functions.values()]

    @property
    def callers(self) -> list[str]:
        """The nodes that may run a library function."""
        return self.of_op(*(op for op in self.by_op if op in self.functions or function_attrs(op)))

    @cached_property
    def called(self) -> list[str]:
        """The library functions that this graph's own nodes run."""
        return list(dict.fromkeys(callee for name in self.callers for callee in self[name].calls))

    def called_at_any_depth(self) -> set[str]:
        """The library functions that this graph runs, directly or through others."""
        return self.with_callees(self.called)

    def with_callees(self, functions: Iterable[str]) -> set[str]:
        """These library `functions`, and all that they run, directly or through others."""
        return reach(functions, lambda name: self.functions[name].called)

    @cached_property
    def inlined_sizes(self) -> dict[str, int]:
        """For each function of the library, how many ops it has once its calls, branches and loops are inlined."""
        if self.owner is not None:
            return self.owner.inlined_sizes
        sizes: dict[str, int] = {}
        for name in in_dependency_order(self.functions, lambda name: self.functions[name].called):
            sizes[name] = self.functions[name].inlined_size(sizes)
        return sizes

    def inlined_size(self, sizes: Mapping[str, int]) -> int:
        """The same for this graph, given the `sizes` of its functions."""
        calls = self.of_any(op_types.RUNNING_FUNCTIONS) + self.of_any(self.functions)
        return len(self) + sum(sizes.get(callee, 0) for name in calls for callee in self[name].calls)

    def runs_any(self, types: Container[str]) -> bool:
        """Whether this graph, or a function that it runs, has an op of one of these `types`."""
        return any(part.of_any(types) for part in (self, *map(self.functions.__getitem__, self.called_at_any_depth())))


class _Nodes(Mapping[str, "Node"]):
    """Makes each Node when it is first asked for."""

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
    """One node of a graph, as `graph[name]` gives it.

    Attributes:
        name: Its full name, scopes included.
        op: Its op type, such as "Conv2D".
    """

    port = 0  # the output that `dtype` and `shape` describe

    def __init__(self, graph: Structure, proto: NodeDef) -> None:
        self.graph = graph
        self.proto = proto
        self.name, self.op = proto.name, proto.op

    def __repr__(self) -> str:
        return f"<Node {self.name!r}: {self.op}>"

    @property
    def scope(self) -> str:
        """The name up to its last slash."""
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
        """The nodes that this one only waits for."""
        return [written[1:] for written in self.proto.input if written.startswith("^")]

    @property
    def inputs(self) -> list[str]:
        """The nodes that this one reads, in order, then those that it only waits for."""
        return [source.node for source in self.sources] + self.controls

    @property
    def input_names(self) -> tuple[str, ...]:
        """The same, as a tuple. Nothing here needs it, but the first release had it."""
        return tuple(self.inputs)

    @property
    def consumers(self) -> list[str]:
        """The nodes that read this one or wait for it."""
        return list(self.graph.wiring.consumers[self.name])

    @property
    def attrs(self) -> dict[str, Any]:
        """Every attribute, decoded to plain Python and NumPy."""
        return {name: self.attr(name) for name in sorted(self.proto.attr)}

    def attr(self, name: str, default: Any = None) -> Any:
        """The decoded attribute `name`, or `default` if the node has none."""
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
    def quantization(self) -> Quantization | None:
        """The scale, zero_point and axis of a TFLite model's quantised tensor."""
        return self.graph.packaging.quantization.get(Tensor(self.name, self.port))

    @property
    def real_value(self) -> Array | None:
        """What `value` stands for: the same, unless it is quantised."""
        value = self.value
        return self.quantization.real(value) if self.quantization and value is not None else value

    @property
    def calls(self) -> list[str]:
        """The library functions that this node runs."""
        library = self.graph.functions
        if not library:
            return []
        return [name for name in (self.op, *named_functions(self.proto)) if name in library]

    @property
    def dtype(self) -> str | None:
        """The type of the first output, or of what a variable holds."""
        if self.port:
            return dict(enumerate(self.dtypes)).get(self.port)
        if "dtype" in self.proto.attr:
            return dtype_name(self.proto.attr["dtype"].type)
        return next((dtype for _, dtype in output_ports(self.proto)), None)

    @property
    def dtypes(self) -> list[str | None]:
        """The type of each output."""
        return [dtype for _, dtype in output_ports(self.proto)] or self.attr("_output_dtypes") or [self.attr("dtype")]

    @property
    def shape(self) -> Shape | None:
        """The shape of the first output, with None for an open size; None if even the rank is unknown."""
        return self.shape_at(self.port)

    def shape_at(self, port: int) -> Shape | None:
        """The shape of output `port`, if the file records it or it follows from those that it does."""
        shape = self.recorded_shape(port)
        if shape is None and can_infer(self.op):
            return self.graph.inferred_shapes.get(Tensor(self.name, port))
        return shape

    def recorded_shape(self, port: int) -> Shape | None:
        """The shape of output `port`, if the file records it."""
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


@lru_cache(maxsize=4096)
def _decode_shapes(attr: bytes) -> list[Shape | None]:
    return [decode_shape(shape) for shape in AttrValue.FromString(attr).list.shape]
