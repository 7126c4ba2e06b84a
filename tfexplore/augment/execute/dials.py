"""Reads the amounts that a step drew, with the range that each could have had."""

from collections.abc import Callable, Iterator

import numpy as np

from tfexplore.augment.steps.planning import Knob
from tfexplore.augment.trace import Dial
from tfexplore.graph.ops import searches_crop
from tfexplore.graph.tensors import Array, Tensor
from tfexplore.program.arithmetic import Arithmetic
from tfexplore.program.program import Program

Reader = Callable[[Tensor], Array | None]
_MOST_OF_ONE_DRAW = 4
_OFFSETS = {"H": "top", "W": "left"}


def read_dials(knob: Knob, program: Program, read: Reader, layout: str, key: Callable[[Tensor], str]) -> Iterator[Dial]:
    op = program.ops[knob.draw]
    if searches_crop(op.kind):
        yield from _window_dials(knob.draw, read(op.inputs[0]), read, key)
        return
    draw, amount = read(op.output), read(knob.amount)
    if draw is None or amount is None or not draw.size or draw.size != amount.size:
        return
    known = {tensor: value for tensor in knob.operands if (value := read(tensor)) is not None}
    if program[knob.amount].kind.endswith("Mod"):  # an offset, as a huge integer modulo the room there is
        draw, raw_range = amount, (np.zeros_like(amount), known[knob.operands[-1]] - 1)
    elif (found := _raw_range(op.kind, [read(tensor) for tensor in op.inputs])) is None:
        return
    else:
        raw_range = found
    ends = [_amount_for(raw, knob, Arithmetic(program, known)) for raw in raw_range]
    if ends[0] is None or ends[1] is None:
        return
    unit = 180 / np.pi if knob.is_angle else 1
    parts = (ends[0], ends[1], *raw_range)
    first, last, raw_first, raw_last = (np.resize(part, draw.size).astype(float) for part in parts)
    if knob.label == "offset" and draw.shape == (len(layout),):
        names = {index: _OFFSETS[axis] for index, axis in enumerate(layout) if axis in _OFFSETS}
    else:  # in a batch, the others are other images'
        names = dict.fromkeys(range(1 if "N" in layout else min(draw.size, _MOST_OF_ONE_DRAW)), knob.label)
    for index, name in names.items():
        if first[index] == last[index]:
            continue
        slope = np.zeros(draw.shape)
        slope.flat[index] = (raw_last - raw_first)[index] / (last - first)[index] / unit
        low, high = sorted((float(first[index] * unit), float(last[index] * unit)))
        drawn = float(amount.flat[index] * unit)
        yield Dial(name, drawn, low, high, amount.dtype.kind != "f", {key(op.output): (draw, slope)})


def _amount_for(draw: Array, knob: Knob, arithmetic: Arithmetic) -> Array | None:
    return arithmetic.given(lambda _: draw).value(knob.amount)


def _raw_range(kind: str, inputs: list[Array | None]) -> tuple[Array, Array] | None:
    if "UniformInt" in kind and inputs[1] is not None and inputs[2] is not None:
        return inputs[1], np.asarray(inputs[2] - 1)
    bounds = {"Uniform": (0.0, 1.0), "TruncatedNormal": (-2.0, 2.0), "Normal": (-4.0, 4.0)}
    return next(((np.array(low), np.array(high)) for name, (low, high) in bounds.items() if name in kind), None)


def _window_dials(name: str, shape: Array | None, read: Reader, key: Callable[[Tensor], str]) -> Iterator[Dial]:
    """A searched crop draws its corner, its size and the same window as a box. All three must agree."""
    tensors = [Tensor(name, port) for port in range(3)]
    corner, size, box = (read(tensor) for tensor in tensors)
    if shape is None or corner is None or size is None or box is None:
        return
    for axis, label in enumerate(_OFFSETS.values()):
        slopes = (np.eye(3)[axis], np.zeros(3), np.tile(np.eye(2)[axis], 2) / shape[axis])
        levers = {
            key(t): lever for t, lever in zip(tensors, zip((corner, size, box), slopes, strict=True), strict=True)
        }
        yield Dial(label, float(corner[axis]), 0.0, float(shape[axis] - size[axis]), True, levers)
