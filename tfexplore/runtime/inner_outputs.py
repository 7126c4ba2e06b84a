"""Makes a tensor inside a called function into an output of the call, so that a Session can fetch it."""

from collections.abc import Container, Iterable
from itertools import pairwise
from typing import NamedTuple

from tfexplore import limits, protos
from tfexplore.graph import op_types
from tfexplore.graph.graph import Graph
from tfexplore.graph.structure import Node
from tfexplore.graph.tensors import DTYPE_NUMBERS, Tensor
from tfexplore.protos.messages import GraphDef


class Exposed(NamedTuple):
    graph: Graph
    tensor: str


def with_inner_output(graph: Graph, name: str, function: str | None = None) -> Exposed | None:
    """None if no call on the way to the outputs has such a node. `name` may begin with the names of those calls.

    With `function`, the node must lie in that one.
    """
    wanted = Tensor.named(name)
    calls = (graph[call] for output in graph.outputs for call in graph.wiring.upstream([graph[output].name]))
    chain = _chain_to(wanted.node, function, calls, graph, set())
    if chain is None or wanted.port >= len(chain[-1].dtypes) or chain[-1].dtypes[wanted.port] is None:
        return None
    proto = _returning(graph, chain, wanted.port)
    return Exposed(
        Graph(proto, graph.name, packaging=graph.packaging), str(Tensor(chain[0].name, len(chain[0].attr("Tout"))))
    )


def ending_within(graph: Graph, stage: Node, types: Container[str]) -> GraphDef | None:
    """A data set up to a map, which also gives the result of its first op of these types; None if it has none."""

    def chain_from(caller: Node, depth: int) -> list[Node] | None:
        function = graph.functions[caller.calls[0]]
        if found := function.of_any(types):
            return [caller, function[found[0]]]
        calls = (function[name] for name in function.of_any(op_types.CALLS) if depth < limits.NESTING)
        return next(([caller, *chain] for call in calls if (chain := chain_from(call, depth + 1))), None)

    if (chain := chain_from(stage, 0)) is None:
        return None
    proto = _returning(graph, chain, 0)
    for node in proto.node:
        if node.op == op_types.RESULTS:
            node.input[:] = [stage.name]
    return proto


def _returning(graph: Graph, chain: list[Node], port: int) -> GraphDef:
    """A copy in which each caller in the chain has one more output: that of the chain's last node."""
    dtype = DTYPE_NUMBERS[chain[-1].dtypes[port] or ""]
    proto = GraphDef()
    proto.CopyFrom(graph.proto)
    originals = {function.signature.name: function for function in graph.proto.library.function}
    nodes = proto.node
    for call, inner in pairwise(chain):
        copy = proto.library.function.add()  # since other nodes may call the original
        copy.CopyFrom(originals[call.calls[0]])
        copy.signature.name += "_probed"
        copy.signature.output_arg.add(name="probed", type=dtype)
        is_last = inner is chain[-1]
        copy.ret["probed"] = _reference(inner, port if is_last else len(inner.attr("Tout")))
        caller = next(node for node in nodes if node.name == call.name)
        caller.attr["f"].func.name = copy.signature.name
        caller.attr.pop("_output_shapes", None)
        caller.ClearField("experimental_type")
        if call.op in op_types.CALLS:
            caller.attr["Tout"].list.type.append(dtype)
        else:
            caller.attr["output_types"].list.type.append(dtype)
            caller.attr["output_shapes"].list.shape.add(unknown_rank=True)
        nodes = copy.node_def
    return proto


def _chain_to(
    name: str, holder: str | None, nodes: Iterable[Node], graph: Graph, searched: set[tuple[str, str]]
) -> list[Node] | None:
    """The calls from the outermost inwards, and last the node."""
    for call in (node for node in nodes if node.op in op_types.CALLS and node.calls):
        function, inner = graph.functions[call.calls[0]], name.removeprefix(f"{call.name}/")
        if (function.name, inner) in searched:
            continue
        searched.add((function.name, inner))
        if inner in function and holder in (None, function.name):
            return [call, function[inner]]
        if chain := _chain_to(inner, holder, function.by_name.values(), graph, searched):
            return [call, *chain]
    return None


def _reference(node: Node, port: int) -> str:
    """A function names a tensor by its node, the op's name for that output, and an index if that is a list."""
    if node.op == op_types.ARGUMENT:
        return node.name
    outputs = protos.op_definitions()[node.op].output_arg
    return f"{node.name}:{outputs[0].name}:{port}" if len(outputs) == 1 else f"{node.name}:{outputs[port].name}:0"
