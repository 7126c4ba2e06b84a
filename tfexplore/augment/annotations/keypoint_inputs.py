"""Proposes which input holds the keypoints. The test patch confirms the proposal."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from tfexplore.augment.route.side_inputs import SideInputs
from tfexplore.graph import op_types
from tfexplore.graph.op_types import Category, op_category
from tfexplore.graph.tensors import Array, Shape, Tensor
from tfexplore.program.flow import SOURCES
from tfexplore.samples.keypoint_formats import FORMATS, PointFormat

WIDTHS = (2, 3)  # A third column holds the visibility.
_VISIBILITIES = (0, 1, 2)
_MIN_FLAT_LENGTH = 8  # A shorter vector may be a box with its class and weight.


class KeypointInput(NamedTuple):
    entry: Tensor
    shape: Shape
    is_flat: bool
    is_guess: bool
    formats: list[PointFormat]
    visibility: float


def find_keypoint_input(
    inputs: SideInputs, examples: Mapping[Tensor, Array], taken: set[Tensor]
) -> KeypointInput | None:
    tensors = (tensor for tensor in inputs.tensors if tensor not in taken)
    proposals = (_proposal(tensor, inputs, inputs.example(tensor, examples)) for tensor in tensors)
    return min(filter(None, proposals), key=lambda each: (each.is_guess, each.is_flat), default=None)


def _proposal(entry: Tensor, inputs: SideInputs, example: Array | None) -> KeypointInput | None:
    shape = _element_shape(entry, inputs, example)
    if not shape or not inputs.results_from(entry) or not _could_be_points(entry, shape, inputs):
        return None
    if example is not None and could_be_classes(example):
        return None
    if is_flat := len(shape) == 1:
        width = _flat_width(shape[0] or 0, example)
        shape = ((shape[0] or 0) // width, width)
    rows = np.zeros((0, 2)) if example is None else example.reshape(-1, shape[-1] or 2)
    has_visibility = rows.shape[1] == 3 and bool(np.isin(rows[:, 2], _VISIBILITIES).all())
    if len(shape) == 3 and shape[0] and shape[2] == 3 and not has_visibility:
        return None  # This is an RGB image.
    formats = _plausible_formats(rows[(rows[:, :2] > 0).any(axis=1), :2], inputs)
    # A square array may be a matrix, and three columns may be coordinates in space.
    is_evident = shape[-2] != shape[-1] and (shape[-1] == 2 or has_visibility or inputs.meets_randomness(entry))
    is_guess = is_flat or not (is_evident or has_visibility) or not formats
    visibility = float(rows[:, 2].max()) if has_visibility else max(_VISIBILITIES)
    return KeypointInput(entry, shape, is_flat, is_guess, formats or FORMATS, visibility)


def _plausible_formats(points: Array, inputs: SideInputs) -> list[PointFormat]:
    height, width = (inputs.route.port.length(axis) for axis in "HW")
    size = (height, width) if height and width else None
    return [each for each in FORMATS if not len(points) or each.is_plausible_for(points, size)]


def _element_shape(entry: Tensor, inputs: SideInputs, example: Array | None) -> Shape | None:
    """Return the shape of one image's values, if the tensor is an input or is assembled from parsed features."""
    op, is_batched = inputs.program[entry], "N" in inputs.route.port.layout
    if op.type == op_types.RAGGED_UNPACK:
        return (None, *example.shape[1:]) if example is not None and example.ndim > 1 else None
    if op.type in SOURCES:
        return inputs.element_shape(entry)
    if op.type == "Reshape" and (sizes := inputs.flow.constants.entries(op.inputs[1])) and sizes[-2:] != [2, 2]:
        return tuple(size if size and size > 0 else None for size in sizes[is_batched:]) if sizes[1:] else None
    # A pair of box corners is stacked in the same way, but is later joined with the other pair.
    is_stack = op.type == "Pack" and op.attr("N") in WIDTHS and op.attr("axis") in (-1, 1 + is_batched)
    return (None, op.attr("N")) if is_stack and _is_only_source(entry, inputs) else None


def _is_only_source(entry: Tensor, inputs: SideInputs) -> bool:
    flow = inputs.flow
    own = flow.downstream(entry) | {entry.node}
    joins = (op for op in flow.in_order(own) if op.type in op_types.CONCATS)
    return all(tensor.node in own for op in joins for tensor in flow.carried(op))


def _could_be_points(entry: Tensor, shape: Shape, inputs: SideInputs) -> bool:
    dtype, later = inputs.program.dtype(entry) or "", inputs.flow.in_order(inputs.flow.downstream(entry))
    if not dtype.startswith(("float", "int")) or any(op_category(op.type) is Category.IMAGE for op in later):
        return False
    if len(shape) > 1:
        return len(shape) <= 3 and shape[-1] in WIDTHS and (len(shape) == 2 or shape[-1] == 2 or shape[1] is not None)
    length = shape[0] or 0
    if not dtype.startswith("float") or inputs.mixes_images or (length % 2 and length % 3):
        return False
    return length >= _MIN_FLAT_LENGTH or (length == 2 and inputs.meets_randomness(entry))


def _flat_width(length: int, example: Array | None) -> int:
    has_visibility = (
        length % 3 == 0 and example is not None and np.isin(example.reshape(-1, 3)[:, 2], _VISIBILITIES).all()
    )
    return 3 if has_visibility or length % 2 else 2


def could_be_classes(example: Array) -> bool:
    return bool(np.isin(example, (0, 1)).all() or np.allclose(example.sum(axis=-1), 1))
