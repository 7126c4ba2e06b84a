"""Turns a tensor inside a called function into an output of the call, so that it can be fetched."""

from collections.abc import Container
from typing import NamedTuple

from tfexplore.graph import op_types
from tfexplore.graph.calls import call_chains, follow_name
from tfexplore.graph.edit import GraphEditor, Use
from tfexplore.graph.graph import Graph
from tfexplore.graph.structure import Node, Structure
from tfexplore.graph.tensors import Tensor
from tfexplore.protos.messages import GraphDef


class ExposedTensor(NamedTuple):
    graph: Graph
    tensor: str


def with_inner_output(graph: Graph, name: str, function: str | None = None) -> ExposedTensor | None:
    """Return a copy of the graph in which an inner tensor can be fetched, or None if the outputs never compute it.

    The name may begin with the names of the calls that lead to it. If `function` is given, the node must be in it.
    """
    wanted = Tensor.named(name)
    use = _find_use(graph, wanted.node, function)
    if use is None or wanted.port >= len(use.node.dtypes) or use.node.dtypes[wanted.port] is None:
        return None
    editor = GraphEditor(graph)
    tensor = editor.add_output(use, wanted.port)
    return ExposedTensor(Graph(editor.proto, graph.name, packaging=graph.packaging), str(tensor))


def _find_use(graph: Graph, name: str, function: str | None) -> Use | None:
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
