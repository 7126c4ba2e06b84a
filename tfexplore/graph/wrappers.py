"""Sees past the calls that a SavedModel wraps around its model."""

from tfexplore.graph import op_types
from tfexplore.graph.graph import Graph
from tfexplore.graph.op_types import Category, OpSet, op_category
from tfexplore.graph.structure import Node
from tfexplore.graph.tensors import Tensor

_WRAPPING_OPS = op_types.ARGUMENTS | OpSet(r"Const|Identity|NoOp|VarHandleOp|(Mutable)?HashTableV2")


def wrapping_calls(graph: Graph, signature: str | None = None) -> list[Node]:
    """From the outermost inwards, each call that is all the work of the function around it."""
    served = graph.signatures[signature]["outputs"].values() if signature else ()
    outputs = [Tensor.named(tensor).node for tensor in served] or graph.outputs
    calls: list[Node] = []
    part = graph
    for _ in graph.functions:  # bounded, since a function may call itself
        columns = part.columns
        behind = part.wiring.backward.reach(columns.marking(part[name].name for name in outputs[:1] if name in part))
        working = [part[name] for name in columns.named(behind & ~columns.has_op(_WRAPPING_OPS))[:2]]
        if len(working) != 1 or len(working[0].calls) != 1 or op_category(working[0].op) is Category.INPUT:
            break
        calls += working
        part = graph.functions[working[0].calls[0]]
        outputs = part.outputs
    return calls


def main_part(graph: Graph, signature: str | None = None) -> Graph:
    """Where the work is done: past the wrappers around a SavedModel's one call, or a top level that is empty."""
    if not len(graph) and graph.functions:
        return max(graph.functions.values(), key=lambda function: len(function.called_at_any_depth()))
    calls = wrapping_calls(graph, signature)
    return graph.functions[calls[-1].calls[0]] if calls else graph
