"""What a graph's first picture shows."""

from tfexplore.graph import op_types
from tfexplore.graph.graph import Graph
from tfexplore.graph.op_types import Category, OpSet, op_category
from tfexplore.graph.roles import MACHINERY

WEIGHTS = "weights"  # shown and hidden like a role

_FEW_WEIGHTS = 4
_WRAPPING_OPS = op_types.ARGUMENTS | OpSet(r"Const|Identity|NoOp|VarHandleOp|(Mutable)?HashTableV2")


def hidden_at_first(graph: Graph) -> set[str]:
    """Training machinery; and the weights too, if there are enough to crowd out the layers."""
    return {*MACHINERY, WEIGHTS} if len(graph.weights) > _FEW_WEIGHTS else set(MACHINERY)


def main_part(graph: Graph) -> Graph:
    """Where the work is done: past the wrappers around a SavedModel's one call, or a top level that is empty."""
    if not len(graph) and graph.functions:
        return max(graph.functions.values(), key=lambda function: len(function.called_at_any_depth()))
    part = graph
    for _ in graph.functions:  # bounded, since a function may call itself
        columns = part.columns
        behind = part.wiring.backward.reach(
            columns.marking(part[name].name for name in part.outputs[:1] if name in part)
        )
        working = [part[name] for name in columns.named(behind & ~columns.has_op(_WRAPPING_OPS))[:2]]
        if len(working) != 1 or len(working[0].calls) != 1 or op_category(working[0].op) is Category.INPUT:
            break
        part = graph.functions[working[0].calls[0]]
    return part
