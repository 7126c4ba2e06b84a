"""Finds the nodes that TensorFlow fused into one kernel.

A fused kernel is named after its last node, so a convolution's time would otherwise be attributed to its BiasAdd.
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
from tfexplore.utils.formatting import format_count, format_list

_FUSED_CATEGORIES = (Category.CONVOLUTION, Category.MATRIX_PRODUCT, Category.NORMALISATION, Category.POOLING)
_FUSABLE_INPUTS = op_types.PADS | OpSet("Transpose")


class Fusion(NamedTuple):
    main: str  # the node that does the work, such as the convolution
    op: str  # the op type of the main node
    absorbed: dict[str, str]  # the op type of each of the other nodes


def fusions(graph: Graph, kernels: Mapping[str, str]) -> dict[str, Fusion]:
    """Return the fusions by kernel name. `kernels` maps the name of each kernel that ran to its op type."""
    rewritten = {
        name: op for name, op in kernels.items() if op.startswith("_") and op_category(op) in _FUSED_CATEGORIES
    }
    found: dict[str, Fusion] = {}
    # If a call is not inlined, the kernels inside it are named without the caller's prefix.
    for part in (graph, *(graph.functions[name] for name in graph.called)) if rewritten else ():
        program = lower(part)
        for name in (rewritten.keys() - found.keys()) & program.ops.keys():
            if fusion := _fusion_ending_at(name, op_category(rewritten[name]), program, kernels):
                found[name] = fusion
    return found


def _fusion_ending_at(last: str, category: Category, program: Program, ran: Container[str]) -> Fusion | None:
    def inputs_without_kernel(name: str) -> list[str]:
        is_main = op_category(program.ops[name].type) is category
        return [] if is_main else [tensor.node for tensor in program.ops[name].inputs if tensor.node not in ran]

    candidates = reach([last], inputs_without_kernel)
    mains = [name for name in candidates if op_category(program.ops[name].type) is category]
    if not mains:
        return None
    main = program.ops[max(mains, key=program.position.__getitem__)]
    after = reach([main.name], lambda name: candidates.intersection(program.wiring.consumers[name]))
    before = [tensor.node for tensor in main.inputs[:1] if program[tensor].type in _FUSABLE_INPUTS]
    others = [name for name in before if name not in ran]
    others += sorted(after - {main.name}, key=program.position.__getitem__)
    return Fusion(main.name, main.type, {name: program.ops[name].type for name in others}) if others else None


def fusion_note(fused: Iterable[Fusion]) -> str:
    patterns = Counter(" + ".join([fusion.op, *fusion.absorbed.values()]) for fusion in fused)
    tally = format_list([f"{count} × {ops}" for ops, count in patterns.most_common()], 5)
    return (
        f"TensorFlow fused nodes into {format_count(patterns.total(), 'kernel')}: {tally}. Each kernel's time is "
        "shown on the first op listed, and profile.fused lists the other nodes."
    )
