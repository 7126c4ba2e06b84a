"""Removes from a frozen graph what does not bear on its outputs: dead nodes, asserts and identities."""

from collections.abc import Collection

from tfexplore.graph import op_types
from tfexplore.graph.analysis.control_flow import unsettled
from tfexplore.graph.graph import Graph
from tfexplore.graph.structure import Node
from tfexplore.graph.tensors import Tensor
from tfexplore.protos.messages import GraphDef


def tidied(graph: Graph, outputs: Collection[str]) -> GraphDef:
    """`outputs` are names of nodes."""
    checks, inside = _checks(graph), unsettled(graph)
    passing = {name for name in graph.of_op("Identity") if name not in outputs and _only_passes_on(graph[name], checks)}

    def origin(tensor: Tensor) -> Tensor:
        while tensor.node in passing:
            tensor = graph[tensor.node].sources[0]
        return tensor

    proto = GraphDef(versions=graph.proto.versions, library=graph.proto.library)
    for node in graph.by_name.values():
        sources = [origin(tensor) for tensor in node.sources]
        # Within a branch or a loop, a constant's place is set by what it waits for.
        needs_all = not sources and node.name in inside
        controls = [origin(Tensor(name)).node for name in node.controls if needs_all or name not in checks]
        copy = proto.node.add()
        copy.CopyFrom(node.proto)
        copy.input[:] = [
            *(str(t) if t.port else t.node for t in sources),
            *(f"^{name}" for name in dict.fromkeys(controls)),
        ]
        copy.attr.pop("_class", None)  # which may name a node that is gone
    return pruned(proto, outputs)


def pruned(proto: GraphDef, outputs: Collection[str]) -> GraphDef:
    """Only what these nodes need."""
    graph = Graph(proto)
    needed = graph.wiring.upstream(outputs)
    kept = GraphDef(versions=proto.versions, node=[node for node in proto.node if node.name in needed])
    called = graph.with_callees(name for node in needed for name in graph[node].calls)
    kept.library.function.extend(each for each in proto.library.function if each.signature.name in called)
    return kept


def _checks(graph: Graph) -> set[str]:
    """Asserts, and the nodes that only wait for one: groups of them, and the branch that guards one.

    Also the groups that only wait for constants, which freezing leaves of a function's reads of its variables.
    """
    found, constants = set(graph.of_op("Assert")), set[str]()
    for node in (graph[name] for name in graph.wiring.ordered):
        readers = [graph[name] for name in node.consumers if node.name in (t.node for t in graph[name].sources)]
        if node.op in ("Const", "Identity") and constants.issuperset(node.inputs):
            constants.add(node.name)
        is_group = node.op == "NoOp" and all(name in found or name in constants for name in node.controls)
        is_guarded = node.op == "Identity" and found.intersection(node.controls) and _ends_in_waiting(readers)
        is_guard = node.op == "Merge" and found.intersection(node.inputs) and not readers
        if is_group or is_guarded or is_guard:
            found.add(node.name)
    return found


def _ends_in_waiting(readers: list[Node]) -> bool:
    return bool(readers) and all(
        reader.op == "Merge" and all(reader.name in reader.graph[name].controls for name in reader.consumers)
        for reader in readers
    )


def _only_passes_on(node: Node, checks: set[str]) -> bool:
    """An Identity after a Switch stands for one side of the branch."""
    is_pivot = any(node.graph[tensor.node].op in op_types.SWITCHES for tensor in node.sources)
    return len(node.sources) == 1 and not is_pivot and checks.issuperset(node.controls)
