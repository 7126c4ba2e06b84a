"""Makes a tensor inside a called function into an output of the call, so that a Session can fetch it."""

from collections.abc import Iterable
from typing import NamedTuple

from tfexplore import protos
from tfexplore.graph import op_types
from tfexplore.graph.graph import Graph
from tfexplore.graph.structure import Node
from tfexplore.graph.tensors import DTYPE_NUMBERS, Tensor
from tfexplore.protos.messages import GraphDef


class Exposed(NamedTuple):
    graph: Graph
    tensor: str


def with_inner_output(graph: Graph, name: str) -> Exposed | None:
    """None if no call on the way to the outputs has such a node. `name` may begin with the names of those calls."""
    wanted = Tensor.named(name)
    calls = (graph[call] for output in graph.outputs for call in graph.wiring.upstream([output]))
    chain = _chain_to(wanted.node, calls, graph, frozenset())
    if chain is None or wanted.port >= len(chain[-1].dtypes) or (dtype := chain[-1].dtypes[wanted.port]) is None:
        return None
    proto = GraphDef()
    proto.CopyFrom(graph.proto)
    originals = {function.signature.name: function for function in graph.proto.library.function}
    nodes = proto.node
    result = None
    returning = None
    for call in chain[:-1]:
        copy = proto.library.function.add()  # since other nodes may call the original
        copy.CopyFrom(originals[call.calls[0]])
        copy.signature.name += "_probed"
        copy.signature.output_arg.add(name="probed", type=DTYPE_NUMBERS[dtype])
        caller = next(node for node in nodes if node.name == call.name)
        caller.attr["f"].func.name = copy.signature.name
        caller.attr["Tout"].list.type.append(DTYPE_NUMBERS[dtype])
        caller.attr.pop("_output_shapes", None)
        port = len(caller.attr["Tout"].list.type) - 1
        if returning is None:
            result = Tensor(call.name, port)
        else:
            returning.ret["probed"] = f"{call.name}:output:{port}"
        nodes, returning = copy.node_def, copy
    assert returning
    returning.ret["probed"] = _reference(chain[-1], wanted.port)
    return Exposed(Graph(proto, graph.name, packaging=graph.packaging), str(result))


def _chain_to(name: str, nodes: Iterable[Node], graph: Graph, within: frozenset[str]) -> list[Node] | None:
    """The calls from the outermost inwards, and last the node."""
    for call in (node for node in nodes if node.op in op_types.CALLS and node.calls and node.calls[0] not in within):
        function, inner = graph.functions[call.calls[0]], name.removeprefix(f"{call.name}/")
        if inner in function:
            return [call, function[inner]]
        if chain := _chain_to(inner, function.by_name.values(), graph, within | {call.calls[0]}):
            return [call, *chain]
    return None


def _reference(node: Node, port: int) -> str:
    """A function names a tensor by its node, the op's name for that output, and an index if that is a list."""
    if node.op == op_types.ARGUMENT:
        return node.name
    outputs = protos.op_definitions()[node.op].output_arg
    return f"{node.name}:{outputs[0].name}:{port}" if len(outputs) == 1 else f"{node.name}:{outputs[port].name}:0"
