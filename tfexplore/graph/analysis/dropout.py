"""Finds dropout that was left active when a graph was frozen."""

from collections.abc import Iterator

from tfexplore.graph import op_types
from tfexplore.graph.analysis.control_flow import nodes_in_control_flow
from tfexplore.graph.op_types import Category
from tfexplore.graph.structure import Node, Structure
from tfexplore.utils.formatting import format_list

_UNIFORM = op_types.OpSet(r"(Stateless)?RandomUniform(V2)?|RANDOM_UNIFORM")
_ARITHMETIC = op_types.OpSet(r"Mul|Add(V2)?|MUL|ADD")
_THRESHOLDS = op_types.ORDERINGS | op_types.OpSet(r"Floor|FLOOR|(LESS|GREATER)(_EQUAL)?")
_CASTS = op_types.OpSet(r"Cast|CAST")
_MASKING = op_types.SELECTS | op_types.OpSet(r"Mul|MUL|SELECT(_V2)?")


def dropout_notes(graph: Structure) -> Iterator[str]:
    """Yield a note if a random mask with a constant rate is always applied to the result of a layer."""
    draws = graph.of_any(_UNIFORM)
    if not draws or graph.of_any(op_types.VARIABLES):
        return
    wiring = graph.wiring
    activations = wiring.downstream(graph.of_category(Category.CONVOLUTION, Category.MATRIX_PRODUCT))
    fed = wiring.downstream([*graph.of_any(op_types.ARGUMENTS), *graph.of_op("PlaceholderWithDefault")])
    conditional = nodes_in_control_flow(graph)

    def next_step(node: Node | None, ops: op_types.OpSet) -> Node | None:
        readers = (graph[name] for name in node.consumers) if node else ()
        steps = (each for each in readers if each.op in ops)
        return next((each for each in steps if node and fed.isdisjoint(set(each.inputs) - {node.name})), None)

    def is_dropout(node: Node) -> bool:
        for _ in range(3):  # Older versions scale the random value, shift it, and add the probability of keeping.
            node = next_step(node, _ARITHMETIC) or node
        mask = next_step(node, _THRESHOLDS)
        if (mask := next_step(mask, _CASTS) or mask) is None:
            return False
        readers = (graph[name] for name in mask.consumers)
        return any(each.op in _MASKING and activations & set(each.inputs) - {mask.name} for each in readers)

    if found := [name for name in draws if name not in conditional and is_dropout(graph[name])]:
        yield (
            f"Dropout is still active at {format_list(found)}, so the outputs change randomly from run to run. "
            "Export the model again with training=False."
        )
