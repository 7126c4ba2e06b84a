"""Floating-point operations of convolutions and matrix products, two for each multiply-add."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tfexplore.graph.node import Node
from tfexplore.graph.op_kinds import op_kind
from tfexplore.graph.tensors import Shape, element_count

if TYPE_CHECKING:
    from tfexplore.graph.graph import Graph

_READS = ("Identity", "ReadVariableOp", "Dequantize", "DEQUANTIZE", "Cast", "Enter")


def flop_counts(graph: Graph) -> dict[str, int]:
    """For each such node whose shapes the file records. An unknown batch size counts as 1."""
    heavy = (
        name for op, names in graph.by_op.items() if op_kind(op) in ("convolution", "matrix product") for name in names
    )
    return {name: flops for name in heavy if len(graph[name].sources) >= 2 and (flops := _flops(graph[name]))}


def _flops(node: Node) -> int | None:
    """A multiplication and an addition for each output value and each weight that goes into it."""
    output, weights = node.shape, _input_shape(node, 1)
    if "Backprop" in node.op and len(node.sources) == 3:
        output, weights = _input_shape(node, 2), node.shape if "Filter" in node.op else weights
    if not output or not weights or len(weights) < 2 or node.op in ("Einsum", "TRANSPOSE_CONV"):
        return None
    values = element_count((output[0] or 1, *output[1:]))
    if "matmul" in node.op.lower():
        inner = weights[-1 if node.attr("transpose_b") or node.attr("adj_y") else -2]
    else:
        channels = output[1 if str(node.attr("data_format", "")).startswith("NC") else -1]
        inner = (element_count(weights) or 0) // channels if channels else None
    return 2 * values * inner if values and inner else None


def _input_shape(node: Node, index: int) -> Shape | None:
    name, port = node.sources[index]
    for _ in _READS:
        source = node.graph.by_name.get(name)
        if source is None or source.shape_at(port) or source.op not in _READS or not source.sources:
            return source.shape_at(port) if source else None
        name, port = source.sources[0]
    return None
