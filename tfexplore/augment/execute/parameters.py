"""Reads the random parameters of a step, with the range of each."""

from collections.abc import Callable, Iterator

import numpy as np

from tfexplore.augment.model import RandomParameter
from tfexplore.augment.step_kinds import Quantity
from tfexplore.augment.trace import Dependence, Dial
from tfexplore.graph import op_types
from tfexplore.graph.op_types import Distribution
from tfexplore.graph.tensors import Array, Tensor
from tfexplore.program.arithmetic import Arithmetic
from tfexplore.program.program import Op, Program

Reader = Callable[[Tensor], Array | None]
_MAX_VALUES_PER_OP = 4
_OFFSETS = {"H": "top", "W": "left"}
_RAW_RANGES: dict[Distribution | None, tuple[Array, Array]] = {
    Distribution.TRUNCATED_NORMAL: (np.array(-2.0), np.array(2.0)),
    Distribution.NORMAL: (np.array(-4.0), np.array(4.0)),
}


def read_parameters(
    parameter: RandomParameter, program: Program, read: Reader, layout: str, key: Callable[[Tensor], str]
) -> Iterator[Dial]:
    op = program.ops[parameter.draw]
    if op.type in op_types.CROP_SAMPLERS:
        yield from _crop_offsets(op, read, key)
        return
    draw, amount = read(op.output), read(parameter.amount)
    if draw is None or amount is None or not draw.size or draw.size != amount.size:
        return
    known = {tensor: value for tensor in parameter.operands if (value := read(tensor)) is not None}
    raw_range = _raw_range(op.distribution, [read(tensor) for tensor in op.inputs], draw)
    if program[parameter.amount].type in op_types.MODULOS:  # An offset is a large integer modulo the free space.
        draw, raw_range = amount, (np.zeros_like(amount), known[parameter.operands[-1]] - 1)
    if raw_range is None:
        return
    ends = [_amount_for(raw, parameter, program, known) for raw in raw_range]
    if ends[0] is None or ends[1] is None:
        return
    unit = 180 / np.pi if parameter.quantity is Quantity.DEGREES else 1
    is_whole = amount.dtype.kind != "f"
    parts = (ends[0], ends[1], *raw_range)
    first, last, raw_first, raw_last = (np.resize(part, draw.size).astype(float) for part in parts)
    if parameter.quantity is Quantity.OFFSET and draw.shape == (len(layout),):
        names = {index: _OFFSETS[axis] for index, axis in enumerate(layout) if axis in _OFFSETS}
    else:  # In a batch, the other elements belong to other images.
        count = 1 if "N" in layout else min(draw.size, _MAX_VALUES_PER_OP)
        names = dict.fromkeys(range(count), parameter.quantity.key)
    for index, name in names.items():
        if first[index] == last[index]:
            continue
        start, slope, span = draw.copy(), np.zeros(draw.shape), (raw_last - raw_first)[index]
        drawn, length = float(amount.flat[index]), (last - first)[index]
        if is_whole and draw.dtype.kind == "f":  # Use the middle of the random values that give this number.
            length += np.sign(length)
            start.flat[index] = raw_first[index] + span * (abs(drawn - first[index]) + 0.5) / abs(length)
        slope.flat[index] = span / length / unit
        low, high = sorted((float(first[index] * unit), float(last[index] * unit)))
        dependence = Dependence(start, slope, (raw_first[index], raw_last[index]))
        yield Dial(name, drawn * unit, low, high, is_whole, {key(op.output): dependence})


def _amount_for(draw: Array, parameter: RandomParameter, program: Program, known: dict[Tensor, Array]) -> Array | None:
    arithmetic = Arithmetic(program, known, draw=lambda _: draw)
    if parameter.collected:
        each = arithmetic.value(parameter.collected.each)
        if each is None:
            return None
        arithmetic = Arithmetic(program, known | {parameter.collected.stacked: each})
    return arithmetic.value(parameter.amount)


def _raw_range(
    distribution: Distribution | None, inputs: list[Array | None], draw: Array
) -> tuple[Array, Array] | None:
    if distribution is Distribution.UNIFORM:  # The value 1 never occurs, and would put a crop outside the image.
        return np.zeros((), draw.dtype), np.asarray(1 - np.finfo(draw.dtype).epsneg, draw.dtype)
    if distribution is Distribution.UNIFORM_INT and inputs[1] is not None and inputs[2] is not None:
        return inputs[1], np.asarray(inputs[2] - 1)
    return _RAW_RANGES.get(distribution)


def _crop_offsets(search: Op, read: Reader, key: Callable[[Tensor], str]) -> Iterator[Dial]:
    """Yield the offsets of a sampled crop. Its op returns a corner, a size and a box, which must change together."""
    shape, tensors = read(search.inputs[0]), [Tensor(search.name, port) for port in range(3)]
    corner, size, box = (read(tensor) for tensor in tensors)
    if shape is None or corner is None or size is None or box is None:
        return
    for axis, label in enumerate(_OFFSETS.values()):
        draws = {
            key(tensors[0]): Dependence(corner, np.eye(3)[axis]),
            key(tensors[1]): Dependence(size, np.zeros(3)),
            key(tensors[2]): Dependence(box, np.tile(np.eye(2)[axis], 2) / shape[axis]),
        }
        corners = np.tile(corner[:2], (shape[axis] - size[axis] + 1, 1))
        corners[:, axis] = np.arange(len(corners))
        refused = np.flatnonzero(~_accepts(search, read, np.hstack([corners, corners + size[:2]]), shape))
        low = refused[refused < corner[axis]].max(initial=-1) + 1
        high = refused[refused > corner[axis]].min(initial=len(corners)) - 1
        yield Dial(label, float(corner[axis]), float(low), float(high), True, draws)


def _accepts(search: Op, read: Reader, windows: Array, shape: Array) -> Array:
    """Return which windows (in pixels) cover enough of a box. Without boxes, TensorFlow uses the whole image."""
    given = read(search.inputs[1])
    least = read(search.inputs[2]) if search.inputs[2:] else search.attr("min_object_covered")
    boxes = np.reshape(given if given is not None and given.size else [0, 0, 1, 1], (-1, 1, 4))
    boxes = (boxes * np.tile(shape[:2], 2).astype(np.float32)).astype(int)
    shared = np.minimum(boxes[..., 2:], windows[:, 2:]) - np.maximum(boxes[..., :2], windows[:, :2])
    areas = (boxes[..., 2:] - boxes[..., :2]).prod(axis=-1)
    return np.asarray(((areas > 0) & (shared.clip(0).prod(axis=-1) >= areas * (least or 0))).any(axis=0))
