"""Detection of the nodes that are inside TensorFlow 1 branches and loops."""

from tfexplore.graph import op_types
from tfexplore.graph.structure import Structure
from tfexplore.graph.wiring import in_dependency_order

_OPENING, _CLOSING = op_types.OpSet(r"(Ref)?(Switch|Enter)"), op_types.OpSet(r"(Ref)?(Merge|Exit)")


def nodes_in_control_flow(graph: Structure) -> set[str]:
    """Return the nodes inside branches and loops. They cannot be fetched, because they may not run exactly once.

    The nesting depth increases at a branch's Switch or a loop's Enter, and decreases at the matching Merge or Exit.
    """
    depths: dict[str, int] = {}

    def earlier(name: str) -> list[str]:
        return [source for source in graph.wiring.producers[name] if "NextIteration" not in graph[source].op]

    for name in in_dependency_order(graph.by_name, earlier) if graph.of_any(_OPENING) else ():
        op, depth = graph[name].op, max((depths.get(source, 0) for source in earlier(name)), default=0)
        is_loop_merge = op.endswith("Merge") and len(earlier(name)) < len(graph.wiring.producers[name])
        is_loop_switch = op.endswith("Switch") and any(graph[source].op == "LoopCond" for source in earlier(name))
        if not (is_loop_merge or is_loop_switch):
            depth += (op in _OPENING) - (op in _CLOSING)
        depths[name] = max(0, depth)
    return {name for name, depth in depths.items() if depth}
