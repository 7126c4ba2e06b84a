"""Counts of the floating-point operations (FLOPs) in convolutions and matrix products. A multiply-add counts as two."""

import math

from tfexplore.graph import op_types
from tfexplore.graph.op_types import Category
from tfexplore.graph.structure import Node, Structure
from tfexplore.graph.tensors import Shape, element_count
from tfexplore.graph.wiring import in_dependency_order, reach

_FILTER_INPUTS = {"FusedPadConv2D": 2, "FusedResizeAndPadConv2D": 3}


def flop_counts(graph: Structure) -> dict[str, int]:
    """Return the FLOPs of each convolution and matrix product with known shapes, and of each call that runs any."""
    totals: dict[str, int] = {}

    def counts(part: Structure) -> dict[str, int]:
        own = {name: _flops(part[name]) for name in _layer_nodes(part)}
        calls = {name: totals.get(callee) for name, callee in _calls(part).items()}
        return {name: count for name, count in (own | calls).items() if count}

    for name in in_dependency_order(_calls(graph).values(), lambda name: _calls(graph.functions[name]).values()):
        totals[name] = sum(counts(graph.functions[name]).values())
    return counts(graph)


def count_excluded_ops(graph: Structure) -> int:
    """Return the number of convolutions and matrix products that have unknown shapes or are in a loop or branch."""
    once = reach(_calls(graph).values(), lambda name: _calls(graph.functions[name]).values())
    return sum(
        (part is not graph and part.name not in once) or not _flops(part[name])
        for part in graph.with_called_functions()
        for name in _layer_nodes(part)
    )


def batch_size(graph: Structure) -> int | None:
    """Return the batch size of the first convolution with a known shape, or None if there is no such convolution."""
    nodes = (part[name] for part in graph.with_called_functions() for name in part.of_category(Category.CONVOLUTION))
    return next((node.shape[0] or 1 for node in nodes if node.shape), None)


def _layer_nodes(graph: Structure) -> list[str]:
    layers = graph.of_category(Category.CONVOLUTION, Category.MATRIX_PRODUCT)
    return [name for name in layers if len(graph[name].sources) > _FILTER_INPUTS.get(graph[name].op, 1)]


def _calls(graph: Structure) -> dict[str, str]:
    """Return the function that each call node runs. Branches and loops are excluded, since they may not run once."""
    calls = graph.of_any(op_types.CALLS) + graph.of_any(graph.functions)
    return {name: callee for name in calls for callee in graph[name].calls}


def _flops(node: Node) -> int | None:
    """Return a node's FLOPs: one multiplication and one addition for each weight that each output value uses."""
    if node.op == "Einsum":
        return _einsum_flops(node)
    output, weights = node.shape, _input_shape(node, _FILTER_INPUTS.get(node.op, 1))
    if ("Backprop" in node.op or node.op == "TRANSPOSE_CONV") and len(node.sources) >= 3:
        output = _input_shape(node, 2)
        if "Filter" in node.op:
            weights = node.shape
    if not output or not weights or len(weights) < 2:
        return None
    values = element_count((output[0] or _rows_per_example(node), *output[1:]))
    if "matmul" in node.op.lower():
        is_transposed = node.attr("transpose_b") or node.attr("adj_y") or node.attr("AdjY") == "True"
        inner = weights[-1 if is_transposed else -2]
    else:
        channels = output[1 if str(node.attr("data_format", "")).startswith("NC") else -1]
        inner = (element_count(weights) or 0) // channels if channels else None
    return 2 * values * inner if values and inner else None


def _einsum_flops(node: Node) -> int | None:
    """Return an Einsum's FLOPs: one multiplication and one addition for each combination of its indices."""
    sizes: dict[str, int] = {}
    batch: set[str] = set()
    for index, letters in enumerate(str(node.attr("equation")).replace(" ", "").partition("->")[0].split(",")[:2]):
        if (shape := _input_shape(node, index)) is None:
            return None
        elided = len(shape) - len(letters.replace("...", ""))
        # The axes in an ellipsis are broadcast, so they are numbered from the right.
        axes = letters.replace("...", "".join(map(str, range(elided)))[::-1])
        batch.update(axes[:1])
        sizes |= {axis: max(size or 0, sizes.get(axis, 0)) for axis, size in zip(axes, shape, strict=False)}
    return 2 * math.prod(size or int(axis in batch) for axis, size in sizes.items()) or None


def _rows_per_example(node: Node) -> int | None:
    """Return the number of rows per example. This is 1, unless a Reshape has merged a sequence into the batch."""
    source = node.graph.by_name.get(node.sources[0].node)
    if node.op != "MatMul" or source is None or source.op != "Reshape" or not source.sources:
        return 1
    unfolded, weights = _input_shape(source, 0), _input_shape(node, 1) or (None, None)
    width = weights[1] if node.attr("transpose_b") else weights[0]
    return element_count(unfolded[1:-1]) if unfolded and unfolded[-1] == width else 1


def _input_shape(node: Node, index: int) -> Shape | None:
    name, port = node.sources[index]
    return node.graph[name].shape_at(port) if name in node.graph else None
