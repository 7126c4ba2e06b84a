"""Which nodes lie within the branches and loops of TensorFlow 1."""

from tfexplore.graph import op_types
from tfexplore.graph.structure import Structure
from tfexplore.graph.wiring import in_dependency_order

_OPENING, _CLOSING = op_types.OpSet(r"(Ref)?(Switch|Enter)"), op_types.OpSet(r"(Ref)?(Merge|Exit)")


def unsettled(graph: Structure) -> set[str]:
    """The nodes that may run more or less than once in a run, and so cannot be fetched.

    A branch's Switch or a loop's Enter goes one level in, and the Merge or the Exit one out.
    """
    depths: dict[str, int] = {}

    def earlier(name: str) -> list[str]:
        return [source for source in graph.wiring.producers[name] if "NextIteration" not in graph[source].op]

    for name in in_dependency_order(graph.by_name, earlier) if graph.of_any(_OPENING) else ():
        op, depth = graph[name].op, max((depths.get(source, 0) for source in earlier(name)), default=0)
        begins_a_turn = op.endswith("Merge") and len(earlier(name)) < len(graph.wiring.producers[name])
        is_loops_switch = op.endswith("Switch") and any(graph[source].op == "LoopCond" for source in earlier(name))
        if not (begins_a_turn or is_loops_switch):
            depth += (op in _OPENING) - (op in _CLOSING)
        depths[name] = max(0, depth)
    return {name for name, depth in depths.items() if depth}
