"""Finds the nodes that TensorFlow ran as one kernel.

A fused kernel takes the name of its last node, so a convolution's time would otherwise go to its BiasAdd.
"""

from collections import Counter
from collections.abc import Container, Iterable, Mapping
from typing import NamedTuple

from tfexplore.graph import op_types
from tfexplore.graph.graph import Graph
from tfexplore.graph.op_types import Category, OpSet, op_category
from tfexplore.graph.wiring import reach
from tfexplore.program.lowering import lower
from tfexplore.program.program import Program
from tfexplore.utils.formatting import counted, listed

_FUSING = (Category.CONVOLUTION, Category.MATRIX_PRODUCT, Category.NORMALISATION, Category.POOLING)
_TAKEN_IN_BEFORE = op_types.PADS | OpSet("Transpose")


class Fusion(NamedTuple):
    main: str  # the node that does the work, such as the convolution
    op: str  # its type
    absorbed: dict[str, str]  # the other nodes, with their types


def fusions(graph: Graph, kernels: Mapping[str, str]) -> dict[str, Fusion]:
    """By the name that each ran under. `kernels` gives the type of the kernel that ran under each name."""
    rewritten = {name: op for name, op in kernels.items() if op.startswith("_") and op_category(op) in _FUSING}
    found: dict[str, Fusion] = {}
    # Where a call is not inlined, what runs within it is named as if the function were the whole graph.
    for part in (graph, *(graph.functions[name] for name in graph.called)) if rewritten else ():
        program = lower(part)
        for name in (rewritten.keys() - found.keys()) & program.ops.keys():
            if fusion := _fusion_ending_at(name, op_category(rewritten[name]), program, kernels):
                found[name] = fusion
    return found


def _fusion_ending_at(last: str, category: Category, program: Program, ran: Container[str]) -> Fusion | None:
    def unrun_inputs(name: str) -> list[str]:
        is_main = op_category(program.ops[name].type) is category
        return [] if is_main else [tensor.node for tensor in program.ops[name].inputs if tensor.node not in ran]

    candidates = reach([last], unrun_inputs)
    mains = [name for name in candidates if op_category(program.ops[name].type) is category]
    if not mains:
        return None
    main = program.ops[max(mains, key=program.position.__getitem__)]
    after = reach([main.name], lambda name: candidates.intersection(program.wiring.consumers[name]))
    before = [tensor.node for tensor in main.inputs[:1] if program[tensor].type in _TAKEN_IN_BEFORE]
    others = [name for name in before if name not in ran] + sorted(
        after - {main.name}, key=program.position.__getitem__
    )
    return Fusion(main.name, main.type, {name: program.ops[name].type for name in others}) if others else None


def fusion_note(fused: Iterable[Fusion]) -> str:
    patterns = Counter(" + ".join([fusion.op, *fusion.absorbed.values()]) for fusion in fused)
    tally = listed([f"{count} × {ops}" for ops, count in patterns.most_common()], 5)
    return (
        f"TensorFlow fused nodes into {counted(patterns.total(), 'kernel')}: {tally}. The time of each is on the first "
        "node named, and profile.fused lists the others."
    )
