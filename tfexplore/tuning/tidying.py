"""Removes the nodes that do not affect a frozen graph's outputs: unused nodes, asserts and identities."""

from collections.abc import Collection

from tfexplore.graph import op_types
from tfexplore.graph.analysis.control_flow import nodes_in_control_flow
from tfexplore.graph.edit import GraphEditor, Use, extract
from tfexplore.graph.graph import Graph
from tfexplore.graph.structure import Node
from tfexplore.graph.tensors import Tensor
from tfexplore.protos.messages import GraphDef


def tidy(graph: Graph, outputs: Collection[str]) -> GraphDef:
    """Return a copy with only the nodes that are needed to compute the `outputs`, which are node names."""
    checks, conditional = _checks(graph), nodes_in_control_flow(graph)
    skipped = {name for name in graph.of_op("Identity") if name not in outputs and _is_redundant(graph[name], checks)}

    def origin(tensor: Tensor) -> Tensor:
        while tensor.node in skipped:
            tensor = graph[tensor.node].sources[0]
        return tensor

    editor = GraphEditor(graph)
    for node in graph.by_name.values():
        sources = [origin(tensor) for tensor in node.sources]
        # A constant belongs to a branch or a loop only through its control inputs, so it must keep them all.
        keeps_controls = not sources and node.name in conditional
        controls = [origin(Tensor(name)).node for name in node.controls if keeps_controls or name not in checks]
        copy = editor.node(Use(node))
        copy.input[:] = [str(tensor) if tensor.port else tensor.node for tensor in sources]
        copy.input.extend(f"^{name}" for name in dict.fromkeys(controls))
        copy.attr.pop("_class", None)  # It may name a node that is removed.
    return extract(Graph(editor.proto), outputs)


def _checks(graph: Graph) -> set[str]:
    """Return the asserts, and the nodes that only wait for them: groups of asserts, and the branches around them.

    The result includes groups that only wait for constants. Freezing leaves these where a function read its variables.
    """
    found, constants = set(graph.of_op("Assert")), set[str]()
    for node in (graph[name] for name in graph.wiring.ordered):
        readers = [graph[name] for name in node.consumers if node.name in (t.node for t in graph[name].sources)]
        if node.op in ("Const", "Identity") and constants.issuperset(node.inputs):
            constants.add(node.name)
        is_group = node.op == "NoOp" and all(name in found or name in constants for name in node.controls)
        is_guarded = node.op == "Identity" and found.intersection(node.controls) and _are_only_awaited(readers)
        is_guard = node.op == "Merge" and found.intersection(node.inputs) and not readers
        if is_group or is_guarded or is_guard:
            found.add(node.name)
    return found


def _are_only_awaited(readers: list[Node]) -> bool:
    return bool(readers) and all(
        reader.op == "Merge" and all(reader.name in reader.graph[name].controls for name in reader.consumers)
        for reader in readers
    )


def _is_redundant(node: Node, checks: set[str]) -> bool:
    """Return whether an Identity can be removed. One that follows a Switch marks a side of the branch, and cannot."""
    is_pivot = any(node.graph[tensor.node].op in op_types.SWITCHES for tensor in node.sources)
    return len(node.sources) == 1 and not is_pivot and checks.issuperset(node.controls)
