"""Shape inference for common neural network ops, for files that record no shapes, such as frozen graphs.

TensorFlow can infer the shape of any op, but it takes seconds to import and rejects many real graphs.
"""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cache
from itertools import zip_longest
from typing import Any, Protocol

import numpy as np

from tfexplore.errors import TfExploreError
from tfexplore.graph import op_types
from tfexplore.graph.tensors import Shape, Tensor, element_count

_UNKNOWN_4D_SHAPE = (None,) * 4
_MAX_CONSTANT_SIZE = 16  # Shapes, axes and paddings are small, so larger constants are not decoded.


class ShapedNode(Protocol):
    """The properties of a node that shape inference uses."""

    name: str
    op: str

    @property
    def sources(self) -> list[Tensor]: ...
    def attr(self, name: str, default: Any = None) -> Any: ...
    def recorded_shape(self, port: int) -> Shape | None: ...


def infer_shapes(nodes: Mapping[str, ShapedNode], dependency_order: Iterable[str]) -> dict[Tensor, Shape]:
    """Return the shapes that are not recorded in the file but can be inferred."""
    shapes: dict[Tensor, Shape] = {}
    for name in dependency_order:
        node = nodes[name]
        if (rule := _rule(node.op)) and node.recorded_shape(0) is None:
            # A rule raises an error if an input is unknown, missing or malformed. The shape then stays unknown.
            with suppress(TypeError, ValueError, LookupError, ArithmeticError, TfExploreError):
                sizes = rule(_Inputs(node, nodes, shapes))
                shapes[Tensor(name)] = tuple(None if size is None or size < 0 else size for size in sizes)
                if node.op == "Switch":
                    shapes[Tensor(name, 1)] = shapes[Tensor(name)]
    return shapes


def can_infer(op: str) -> bool:
    return _rule(op) is not None


class _Inputs:
    """The view of a node that a rule gets: its attributes, the shapes of its inputs (by index), and constant values."""

    def __init__(self, node: ShapedNode, nodes: Mapping[str, ShapedNode], shapes: dict[Tensor, Shape]) -> None:
        self.op, self.attr, self.sources = node.op, node.attr, node.sources
        self.nodes, self.shapes = nodes, shapes
        self.channel_axis = 1 if node.attr("data_format") == "NCHW" else 3

    def __getitem__(self, index: int) -> Any:
        tensor = self.sources[index]
        return self.shapes[tensor] if tensor in self.shapes else self.nodes[tensor.node].recorded_shape(tensor.port)

    def all(self) -> list[Any]:
        return [self[index] for index in range(len(self.sources))]

    def all_known(self) -> list[Shape]:
        """Return the shape of every input, and raise a TypeError at the first one that is unknown."""
        return [tuple(self[index]) for index in range(len(self.sources))]

    def numbers(self, index: int) -> list[Any]:
        """Return the values of a constant input. If the input is a Pack op, its computed elements are None."""
        source = self.nodes[self.sources[index].node]
        if source.op != "Pack" or source.attr("axis"):
            return _constant(source)
        numbers: list[int | None] = []
        for tensor in source.sources:
            part = self.nodes[tensor.node]
            numbers += _constant(part) if part.op == "Const" else [None]
        return numbers


def _constant(node: ShapedNode) -> list[int]:
    if node.op != "Const" or (element_count(node.recorded_shape(0)) or 0) > _MAX_CONSTANT_SIZE:
        raise ValueError(node.name)
    return [int(number) for number in np.ravel(node.attr("value"))]


def _broadcast(inputs: _Inputs) -> Shape:
    def size(sizes: set[int | None]) -> int | None:
        if stretched := sizes - {1, None}:
            return stretched.pop()
        return None if None in sizes else 1

    return tuple(size(set(sizes)) for sizes in zip_longest(*map(reversed, inputs.all_known()), fillvalue=1))[::-1]


def _merge(inputs: _Inputs) -> Shape:
    return tuple(sizes[0] if len(set(sizes)) == 1 else None for sizes in zip(*inputs.all_known(), strict=True))


def _slide(inputs: _Inputs, window: list[int], channels: int | None) -> Shape:
    """Return the output shape of an op that slides a window over the height and width."""
    images, sides = inputs[0] or _UNKNOWN_4D_SHAPE, list[int | None]()
    dilations, explicit = inputs.attr("dilations") or [1] * 4, inputs.attr("explicit_paddings") or [0] * 8
    for extent, axis in zip(window, (2, 3) if inputs.channel_axis == 1 else (1, 2), strict=True):
        margin = 0
        if inputs.attr("padding") != "SAME":
            margin = sum(explicit[2 * axis : 2 * axis + 2]) - dilations[axis] * (extent - 1)
        side = images[axis]
        sides.append(side and math.ceil((side + margin) / inputs.attr("strides")[axis]))
    batch, channels = images[0], channels or images[inputs.channel_axis]
    return (batch, channels, *sides) if inputs.channel_axis == 1 else (batch, *sides, channels)


def _convolution(inputs: _Inputs) -> Shape:
    *window, in_channels, out_channels = inputs[1]
    return _slide(inputs, window, in_channels * out_channels if inputs.op.startswith("Depthwise") else out_channels)


def _pooling(inputs: _Inputs) -> Shape:
    return _slide(inputs, inputs.attr("ksize")[2:] if inputs.channel_axis == 1 else inputs.attr("ksize")[1:3], None)


def _product(inputs: _Inputs) -> Shape:
    left, right = (shape or (None, None) for shape in inputs.all())
    return left[1 if inputs.attr("transpose_a") else 0], right[0 if inputs.attr("transpose_b") else 1]


def _concat(inputs: _Inputs) -> Shape:
    where, shapes = (-1, inputs.all()[:-1]) if inputs.op == "ConcatV2" else (0, inputs.all()[1:])
    columns = list(zip(*shapes, strict=True))
    joined = [next((size for size in sizes if size is not None), None) for sizes in columns]
    (axis,) = inputs.numbers(where)
    joined[axis] = None if None in columns[axis] else sum(columns[axis])
    return tuple(joined)


def _reshape(inputs: _Inputs) -> Shape:
    sizes, count = inputs.numbers(1), element_count(inputs[0])
    rest = None if count is None or None in sizes else count // -math.prod(sizes)
    return tuple(rest if size == -1 else size for size in sizes)


def _squeeze(inputs: _Inputs) -> Shape:
    shape = inputs[0]
    if axes := {axis % len(shape) for axis in inputs.attr("squeeze_dims") or ()}:
        return tuple(size for axis, size in enumerate(shape) if axis not in axes)
    return tuple(size for size in map(int, shape) if size != 1)


def _expand(inputs: _Inputs) -> Shape:
    axis = inputs.numbers(1)[0] % (len(inputs[0]) + 1)
    return (*inputs[0][:axis], 1, *inputs[0][axis:])


def _pad(inputs: _Inputs) -> Shape:
    pads = inputs.numbers(1)
    return tuple(None if n is None else n + a + b for n, a, b in zip(inputs[0], pads[::2], pads[1::2], strict=True))


def _reduce(inputs: _Inputs) -> Shape:
    axes = {axis % len(inputs[0]) for axis in inputs.numbers(1)}
    kept = (axis for axis in range(len(inputs[0])) if axis not in axes or inputs.attr("keep_dims"))
    return tuple(1 if axis in axes else inputs[0][axis] for axis in kept)


def _resize(inputs: _Inputs) -> Shape:
    batch, _, _, channels = inputs[0] or _UNKNOWN_4D_SHAPE
    height, width = inputs.numbers(1)
    return batch, height, width, channels


_RULES: dict[str, Callable[[_Inputs], Any]] = {
    r"Identity|Switch|Cast|StopGradient|CheckNumerics|ReadVariableOp|Dequantize|FakeQuantWithMinMax(Args|Vars)"
    r"|BiasAdd|FusedBatchNorm(V\d)?|BatchNormWithGlobalNormalization|LRN|(Log)?Softmax|(Leaky)?Relu6?|Elu|Selu"
    r"|Sigmoid|Tanh|Softplus|Erfc?|Neg|Abs|Exp|Log|Square|Sqrt|Rsqrt|Floor|Round": lambda inputs: inputs[0],
    r"Add(V2|N)?|Sub|Mul|(Real)?Div|Pow|Maximum|Minimum|SquaredDifference|(Greater|Less)(Equal)?": _broadcast,
    r"Merge": _merge,
    r"Conv2D|DepthwiseConv2dNative": _convolution,
    r"Conv2DBackpropInput": lambda inputs: inputs.numbers(0),
    r"(Max|Avg)Pool": _pooling,
    r"MatMul": _product,
    op_types.CONCATS.pattern: _concat,
    r"Reshape": _reshape,
    r"Squeeze": _squeeze,
    r"ExpandDims": _expand,
    r"Transpose": lambda inputs: [inputs[0][axis] for axis in inputs.numbers(1)],
    op_types.PADS.pattern: _pad,
    r"Mean|Sum|Max|Min|Prod|Arg(Max|Min)": _reduce,
    r"Resize(Bilinear|Bicubic|Area|NearestNeighbor)": _resize,
}


@cache
def _rule(op: str) -> Callable[[_Inputs], Any] | None:
    return next((rule for pattern, rule in _RULES.items() if re.fullmatch(pattern, op)), None)
