"""Turns the tensors inside a called function into outputs of the call, so that they can be fetched."""

from collections.abc import Container

from tfexplore.graph import op_types
from tfexplore.graph.analysis.control_flow import nodes_in_control_flow
from tfexplore.graph.calls import call_chains, follow_name
from tfexplore.graph.edit import GraphEditor, Use
from tfexplore.graph.graph import Graph
from tfexplore.graph.nodedefs import output_ports
from tfexplore.graph.structure import Node, Structure
from tfexplore.graph.tensors import Tensor, numpy_dtype
from tfexplore.protos.messages import GraphDef


def with_function_outputs(graph: Graph, callers: tuple[Node, ...]) -> tuple[Graph, dict[Tensor, str]]:
    """Return a copy in which a chain of calls returns every tensor of its function, and the new name of each tensor."""
    function, editor = graph.functions[callers[-1].calls[0]], GraphEditor(graph)
    conditional, names = nodes_in_control_flow(function), {}
    for node in (node for name, node in function.by_name.items() if name not in conditional):
        is_argument = node.op == op_types.ARGUMENT
        dtypes = [node.dtype] if is_argument else [dtype for _, dtype in output_ports(node.proto)]
        for port, dtype in enumerate(dtypes):
            if dtype and numpy_dtype(dtype):
                names[Tensor(node.name, port)] = str(editor.add_output(Use(node, callers), port))
    return Graph(editor.proto, graph.name, packaging=graph.packaging), names


def find_use(graph: Graph, name: str, function: str | None) -> Use | None:
    """Return a node inside a function that the outputs need, with the calls that lead to it.

    The name may begin with the names of those calls. If `function` is given, the node must be in it.
    """

    def find(part: Structure, rest: str) -> Node | None:
        return part[rest] if part.is_function and rest in part and function in (None, part.name) else None

    upstream = (graph[each] for output in graph.outputs for each in graph.wiring.upstream([graph[output].name]))
    starts: list[tuple[list[Node], Structure]] = [([], graph)]
    starts += call_chains(node for node in upstream if node.op in op_types.CALLS)
    for outer_calls, part in starts:
        if chain := follow_name(part, name, find):
            *callers, node = *outer_calls, *chain
            is_found = f"/{name}".endswith(f"/{node.name}") and find(node.graph, node.name)
            if is_found and all(caller.op in op_types.CALLS for caller in callers):
                return Use(node, tuple(callers))
    return None


def ending_within(graph: Graph, stage: Node, types: Container[str]) -> GraphDef | None:
    """Return a data set that ends at a map stage, and also yields the result of the stage's first op of these types."""
    for callers, function in call_chains([stage]):
        if found := function.of_any(types):
            editor = GraphEditor(graph)
            editor.add_output(Use(function[found[0]], tuple(callers)), 0)
            for name in graph.of_op(op_types.RESULTS):
                editor.node(Use(graph[name])).input[:] = [stage.name]
            return editor.proto
    return None
