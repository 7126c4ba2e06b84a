"""Edits a copy of a graph."""

from collections import Counter
from collections.abc import Container, Iterable, Sequence
from functools import cached_property
from itertools import count
from typing import Any, NamedTuple

from tfexplore.graph import op_types
from tfexplore.graph.nodedefs import output_ports, rename_callees
from tfexplore.graph.structure import Node, Structure
from tfexplore.graph.tensors import DTYPE_NUMBERS, Array, Tensor, encode_tensor
from tfexplore.protos.messages import GraphDef, NodeDef


class Use(NamedTuple):
    """A node as one chain of calls reaches it. If its function is called twice, the node has two uses."""

    node: Node
    callers: tuple[Node, ...] = ()

    @property
    def caller(self) -> "Use":
        return Use(self.callers[-1], self.callers[:-1])


class GraphEditor:
    """Edits `proto`, a copy of a graph. Editing one use of a node copies any function that other calls share."""

    def __init__(self, graph: Structure) -> None:
        self.graph, self.proto = graph, GraphDef()
        self.proto.CopyFrom(graph.proto)
        self._functions = {function.signature.name: function for function in self.proto.library.function}
        self._copies: dict[tuple[tuple[Node, ...], str], str] = {}
        self._indexes: dict[str | None, dict[str, NodeDef]] = {}

    def node(self, use: Use) -> NodeDef:
        """Return the editable copy of a node."""
        function = self._function_name(use)
        if function not in self._indexes:
            self._indexes[function] = {node.name: node for node in reversed(self._nodes(function))}
        return self._indexes[function][use.node.name]

    def put(self, node: NodeDef) -> None:
        """Add a node to the top level, or replace the node that has the same name."""
        target = self.node(Use(self.graph[node.name])) if node.name in self.graph else self.proto.node.add()
        target.CopyFrom(node)

    def set_attr(self, use: Use, name: str, value: float | list[float]) -> None:
        attr = self.node(use).attr[name]
        if isinstance(value, list):
            attr.list.f[:] = value
        elif isinstance(value, int):
            attr.i = value
        else:
            attr.f = value

    def set_input(self, use: Use, index: int, value: Array) -> None:
        """Feed a constant to one input of a node. Other nodes that read the same tensor are not affected."""
        node, graph = self.node(use), use.node.graph
        source = graph[use.node.sources[index].node]
        reads = [tensor for name in source.consumers for tensor in graph[name].sources if tensor.node == source.name]
        if source.op == "Const" and len(reads) == 1 and Tensor(source.name) not in graph.returns:
            constant = self.node(Use(source, use.callers))
        else:
            name = f"{node.name}/input_{index}"
            while name in graph:
                name += "_"
            controls = [f"^{control}" for control in _loop_controls(source)]
            constant = self._nodes(self._function_name(use)).add(name=name, input=controls)
            node.input[index] = f"{name}:output:0" if graph.is_function else name
        constant.attr.pop("value", None)
        constant.MergeFrom(constant_node(constant.name, value))

    def add_output(self, use: Use, port: int) -> Tensor:
        """Return a tensor from inside a function through each of its callers, and return it at the top level."""
        dtype = DTYPE_NUMBERS[use.node.dtypes[port] or ""]
        while use.callers:
            function = self._functions[self._function_name(use) or ""]
            name = f"added_output_{len(function.signature.output_arg)}"
            function.signature.output_arg.add(name=name, type=dtype)
            function.ret[name] = _name_in_function(use.node, port)
            use = use.caller
            caller = self.node(use)
            caller.attr.pop("_output_shapes", None)
            caller.ClearField("experimental_type")
            if "output_shapes" in caller.attr:  # The caller is a stage of a tf.data pipeline.
                caller.attr["output_shapes"].list.shape.add(unknown_rank=True)
            types = caller.attr["Tout" if caller.op in op_types.CALLS else "output_types"].list.type
            types.append(dtype)
            port = len(types) - 1
        return Tensor(use.node.name, port)

    def _nodes(self, function: str | None) -> Any:
        return self._functions[function].node_def if function else self.proto.node

    def _function_name(self, use: Use) -> str | None:
        """Return the function in which to edit a use, or None for the top level. A shared function is copied first."""
        graph = use.node.graph
        if not use.callers:
            return graph.function_name
        if (key := (use.callers, graph.name)) not in self._copies:
            is_shared = any(self._call_counts[node.graph.name] > 1 for node in (*use.callers[1:], use.node))
            self._copies[key] = self._copy_function(graph.name, use.caller) if is_shared else graph.name
        return self._copies[key]

    @cached_property
    def _call_counts(self) -> Counter[str]:
        return Counter(callee for part in self.graph.parts for name in part.callers for callee in part[name].calls)

    def _copy_function(self, function: str, caller: Use) -> str:
        name = next(name for number in count(1) if (name := f"{function}_edit{number}") not in self._functions)
        rename_callees(self.node(caller), {function: name})
        self._functions[name] = self.proto.library.function.add()
        self._functions[name].CopyFrom(self._functions[function])
        self._functions[name].signature.name = name
        return name


def extract(graph: Structure, outputs: Iterable[str], inputs: Container[str] = ()) -> GraphDef:
    """Return only the nodes and functions that the `outputs` need. The `inputs` nodes become placeholders."""
    needed = graph.wiring.upstream(outputs, stop_at=inputs)
    proto = GraphDef(versions=graph.proto.versions)
    for node in (graph[name] for name in graph.by_name if name in needed):
        proto.node.extend(placeholder_nodes(node.name, node.dtypes) if node.name in inputs else [node.proto])
    called = graph.with_callees(callee for name in needed if name not in inputs for callee in graph[name].calls)
    proto.library.function.extend(each for each in graph.proto.library.function if each.signature.name in called)
    return proto


def constant_node(name: str, value: Array) -> NodeDef:
    node = NodeDef(name=name, op="Const")
    node.attr["value"].tensor.CopyFrom(encode_tensor(value))
    node.attr["dtype"].type = DTYPE_NUMBERS[value.dtype.name]
    return node


def placeholder_nodes(name: str, dtypes: Sequence[str | None]) -> list[NodeDef]:
    """Return a replacement for a node, followed by a placeholder for each of its outputs."""
    nodes = [NodeDef(name=name, op="IdentityN" if dtypes else "NoOp")]
    for port, dtype in enumerate(dtypes):
        nodes.append(NodeDef(name=f"{name}/placeholder_{port}", op="Placeholder"))
        nodes[-1].attr["dtype"].type = DTYPE_NUMBERS.get(dtype or "", DTYPE_NUMBERS["float32"])
        nodes[0].input.append(nodes[-1].name)
        nodes[0].attr["T"].list.type.append(nodes[-1].attr["dtype"].type)
    return nodes


def _name_in_function(node: Node, port: int) -> str:
    """Return the name of a tensor as a FunctionDef writes it: the node, the name of the output, and an index."""
    if node.op == op_types.ARGUMENT:
        return node.name
    if node.op in op_types.CALLS:  # The port may be one that was just added.
        return f"{node.name}:output:{port}"
    names = [name for name, _ in output_ports(node.proto)]
    return f"{node.name}:{names[port]}:{port - names.index(names[port])}"


def _loop_controls(source: Node) -> list[str]:
    """Return the control inputs for a constant that replaces `source`. In a TensorFlow 1 loop it must have one."""
    if source.op == "Const":
        return source.controls
    return [source.name] if source.graph.of_op("Enter") and source.op not in op_types.SWITCHES else []
