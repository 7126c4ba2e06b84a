"""Changes numbers in a copy of a graph, at one use each."""

from collections import Counter
from itertools import count
from typing import Any, NamedTuple

from tfexplore.graph import op_types
from tfexplore.graph.structure import Node, Structure
from tfexplore.graph.tensors import DTYPE_NUMBERS, Array, Tensor, encode_tensor
from tfexplore.protos.messages import GraphDef


class Use(NamedTuple):
    """One node, as one chain of calls reaches it. Other calls of its function are other uses."""

    node: Node
    callers: tuple[Node, ...] = ()


class GraphEditor:
    def __init__(self, graph: Structure) -> None:
        self.proto = GraphDef()
        self.proto.CopyFrom(graph.proto)
        self._functions = {function.signature.name: function for function in self.proto.library.function}
        self._call_counts = Counter(
            name for part in graph.parts for node in part.by_name.values() for name in node.calls
        )
        self._copies: dict[tuple[tuple[Node, ...], str], str] = {}

    def set_attr(self, use: Use, name: str, value: float | list[float]) -> None:
        attr = self._node(use).attr[name]
        if isinstance(value, list):
            attr.list.f[:] = value
        elif isinstance(value, int):
            attr.i = value
        else:
            attr.f = value

    def set_input(self, use: Use, index: int, value: Array) -> None:
        """Feed a constant to one input. One that others read too is left to them."""
        nodes, node, graph = self._nodes(use), self._node(use), use.node.graph
        source = graph[use.node.sources[index].node]
        readings = [tensor for name in source.consumers for tensor in graph[name].sources if tensor.node == source.name]
        if source.op == "Const" and len(readings) == 1 and Tensor(source.name) not in graph.returns:
            constant = next(each for each in nodes if each.name == source.name)
        else:
            name = f"{node.name}/input_{index}"
            while name in graph:
                name += "_"
            constant = nodes.add(name=name, op="Const", input=[f"^{guard}" for guard in _guards(source)])
            node.input[index] = f"{name}:output:0" if graph.is_function else name
        constant.attr["value"].tensor.CopyFrom(encode_tensor(value))
        constant.attr["dtype"].type = DTYPE_NUMBERS[value.dtype.name]

    def _node(self, use: Use) -> Any:
        return next(each for each in self._nodes(use) if each.name == use.node.name)

    def _nodes(self, use: Use) -> Any:
        """Those of the node's graph or function, which is first copied if other calls share it."""
        graph = use.node.graph
        if not use.callers:
            return self._functions[graph.name].node_def if graph.is_function else self.proto.node
        if (key := (use.callers, graph.name)) not in self._copies:
            inner = [*use.callers[1:], use.node]
            is_shared = any(self._call_counts[node.graph.name] > 1 for node in inner)
            caller = Use(use.callers[-1], use.callers[:-1])
            self._copies[key] = self._copy_for(caller, graph.name) if is_shared else graph.name
        return self._functions[self._copies[key]].node_def

    def _copy_for(self, caller: Use, function: str) -> str:
        name = next(name for number in count(1) if (name := f"{function}_edit{number}") not in self._functions)
        node = self._node(caller)
        self._functions[name] = self.proto.library.function.add()
        self._functions[name].CopyFrom(self._functions[function])
        self._functions[name].signature.name = name
        if node.op == function:
            node.op = name
        for attr in node.attr.values():
            for named in (attr.func, *attr.list.func):
                if named.name == function:
                    named.name = name
        return name


def _guards(source: Node) -> list[str]:
    """In a loop of TensorFlow 1, a constant must wait on something of that loop."""
    if source.op == "Const":
        return source.controls
    return [source.name] if source.graph.of_op("Enter") and source.op not in op_types.SWITCHES else []
