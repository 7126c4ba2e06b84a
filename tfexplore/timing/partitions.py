"""Finds a delegate's partitions of a model, and matches the delegate's kernels to the model's operators.

The profiler does not name the operator of a delegate's kernel, but the kernels run in the order of the operators.
"""

import re
from collections.abc import Collection, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from tfexplore.graph.op_types import op_category
from tfexplore.graph.structure import Node, Structure

KERNEL_ROW_PREFIXES = ("Delegate/", "[Delegate]")  # the name prefixes of a delegate's kernel rows
# The op types of delegates that report one row for a whole partition.
OPAQUE_DELEGATES = r"(?!ModifyGraph)[^/]*Delegate(V\d)?|edgetpu-custom-op"

# Maps a word in the name of an XNNPACK kernel to the operator types that the kernel runs.
_OPERATORS_BY_KERNEL = {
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
    """Consecutive operators that are either all delegated or all run on the built-in kernels."""

    is_delegated: bool
    nodes: list[str]


def split_into_pieces(graph: Structure, operators: Sequence[str], fallback: Collection[str]) -> list[Piece]:
    """Split the operators into pieces, in execution order.

    As in LiteRT, a piece takes every operator of its kind (delegated or not) whose inputs are ready.
    """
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


def match_kernels_to_nodes(
    graph: Structure, pieces: Sequence[Piece], run: Sequence[tuple[str | None, str]]
) -> list[str | None]:
    """Return the node of each event in `run`. An event is a pair of a node name, or None, and an op type."""
    position = {name: index for index, piece in enumerate(pieces) for name in piece.nodes}
    nodes: list[str | None] = []
    next_piece = 0
    for is_kernel, group in groupby(run, key=lambda step: step[0] is None):
        steps = list(group)
        if is_kernel:
            piece = next((piece for piece in pieces[next_piece:] if piece.is_delegated), Piece(True, []))
            nodes += _match_in_partition([graph[name] for name in piece.nodes], [kernel for _, kernel in steps])
        else:
            nodes += [name for name, _ in steps]
            next_piece = position.get(nodes[-1] or "", next_piece - 1) + 1
    return nodes


def _match_in_partition(operators: list[Node], kernels: list[str]) -> list[str | None]:
    """Return the operator of each kernel in one partition, or None where it is unknown.

    Each convolution and matrix product has exactly one kernel, so these are matched first, and the other kernels are
    matched between them. If the numbers of such operators and kernels differ, nothing is matched.
    """
    conv_operators = [index for index, node in enumerate(operators) if applies_weights(node.op)]
    conv_kernels = [index for index, kernel in enumerate(kernels) if applies_weights(kernel)]
    nodes: list[str | None] = [None] * len(kernels)
    if len(conv_operators) != len(conv_kernels):
        return nodes
    anchors = [(-1, -1), *zip(conv_operators, conv_kernels, strict=True), (len(operators), len(kernels))]
    for operator, kernel in anchors[1:-1]:
        nodes[kernel] = operators[operator].name
    for (operator, kernel), (next_operator, next_kernel) in pairwise(anchors):
        between = operators[operator + 1 : next_operator]
        nodes[kernel + 1 : next_kernel] = _match_by_type(between, kernels[kernel + 1 : next_kernel])
    return nodes


def _match_by_type(operators: list[Node], kernels: list[str]) -> list[str | None]:
    """Match kernels to operators of the same type if the counts agree. Inserted or fused kernels get None."""
    running = [node for node in operators if node.name not in node.graph.packaging.unpacking_nodes]
    nodes: list[str | None] = [None] * len(kernels)
    for word, types in _OPERATORS_BY_KERNEL.items():
        positions = [index for index, kernel in enumerate(kernels) if word in kernel.partition("(")[0]]
        names = [node.name for node in running if re.fullmatch(types, node.op)]
        if len(names) == len(positions):
            for index, name in zip(positions, names, strict=True):
                nodes[index] = name
    return nodes


def applies_weights(op: str) -> bool:
    return op_category(op).applies_weights
