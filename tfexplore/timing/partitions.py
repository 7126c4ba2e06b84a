"""Finds the partitions that a delegate makes of a TFLite model, and the operator behind each of its kernels.

Kernels have neither their operator's name nor its number, but they run in the operators' order.
"""

import re
from collections.abc import Collection, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from tfexplore.graph.op_types import op_category
from tfexplore.graph.structure import Node, Structure

KERNEL_ROWS = ("Delegate/", "[Delegate]")  # how the names of a delegate's kernels begin
OPAQUE_DELEGATES = r"(?!ModifyGraph)[^/]*Delegate(V\d)?|edgetpu-custom-op"  # the types of rows that hide their ops

# A word in the name of an XNNPACK kernel, and the operators that it runs.
_LIGHT_KERNELS = {
    "Add": "ADD",
    "Subtract": "SUB",
    "Multiply": "MUL",
    "Divide": "DIV",
    "Clamp": r"RELU\w*",
    "HardSwish": "HARD_SWISH",
    "Sigmoid": "LOGISTIC",
    "TanH": "TANH",
    "Softmax": "SOFTMAX",
    "Mean": "MEAN",
    "Max Pooling": "MAX_POOL_2D",
    "Average Pooling": "AVERAGE_POOL_2D",
    "Pad": r"PAD(V2)?",
    "Slice": r"(STRIDED_)?SLICE",
    "Transpose": "TRANSPOSE",
    "Resize": r"RESIZE\w+",
    "Copy": "CONCATENATION",
    "Reshape": "RESHAPE",
    "Convert": r"(DE)?QUANTIZE",
}


class Piece(NamedTuple):
    is_delegated: bool
    nodes: list[str]


def pieces_of(graph: Structure, operators: Sequence[str], fallback: Collection[str]) -> list[Piece]:
    """In the order that they run. As in LiteRT, each takes all that is ready and on its side of the delegate."""
    waiting, pieces = dict.fromkeys(operators), []
    while waiting:
        piece = Piece(next(iter(waiting)) not in fallback, [])
        for name in list(waiting):
            is_ready = not piece.nodes or not any(source in waiting for source in graph[name].inputs)
            if is_ready and (name not in fallback) == piece.is_delegated:
                piece.nodes.append(name)
                del waiting[name]
        pieces.append(piece)
    return pieces


def place_kernels(graph: Structure, pieces: Sequence[Piece], run: Sequence[tuple[str | None, str]]) -> list[str | None]:
    """The node of each step of a `run`, which gives an operator's node or None for a kernel, and the type."""
    position = {name: index for index, piece in enumerate(pieces) for name in piece.nodes}
    nodes: list[str | None] = []
    upcoming = 0
    for is_kernel, group in groupby(run, key=lambda step: step[0] is None):
        steps = list(group)
        if is_kernel:
            piece = next((piece for piece in pieces[upcoming:] if piece.is_delegated), Piece(True, []))
            nodes += _in_partition([graph[name] for name in piece.nodes], [kernel for _, kernel in steps])
        else:
            nodes += [name for name, _ in steps]
            upcoming = position.get(nodes[-1] or "", upcoming - 1) + 1
    return nodes


def _in_partition(operators: list[Node], kernels: list[str]) -> list[str | None]:
    """Convolutions and matrix products have a kernel each, and so fix the rest. Without that, nothing is placed."""
    heavy_operators = [index for index, node in enumerate(operators) if is_heavy(node.op)]
    heavy_kernels = [index for index, kernel in enumerate(kernels) if is_heavy(kernel)]
    nodes: list[str | None] = [None] * len(kernels)
    if len(heavy_operators) != len(heavy_kernels):
        return nodes
    anchors = [(-1, -1), *zip(heavy_operators, heavy_kernels, strict=True), (len(operators), len(kernels))]
    for operator, kernel in anchors[1:-1]:
        nodes[kernel] = operators[operator].name
    for (operator, kernel), (next_operator, next_kernel) in pairwise(anchors):
        between = [
            node
            for node in operators[operator + 1 : next_operator]
            if node.name not in node.graph.packaging.unpacking_nodes
        ]
        nodes[kernel + 1 : next_kernel] = _light(between, kernels[kernel + 1 : next_kernel])
    return nodes


def _light(operators: list[Node], kernels: list[str]) -> list[str | None]:
    """By type, where the counts agree. Kernels that XNNPACK added, or made of several operators, have no node."""
    nodes: list[str | None] = [None] * len(kernels)
    for word, types in _LIGHT_KERNELS.items():
        own = [index for index, kernel in enumerate(kernels) if word in kernel.partition("(")[0]]
        names = [node.name for node in operators if re.fullmatch(types, node.op)]
        if len(names) == len(own):
            for index, name in zip(own, names, strict=True):
                nodes[index] = name
    return nodes


def is_heavy(op: str) -> bool:
    return op_category(op).applies_weights
