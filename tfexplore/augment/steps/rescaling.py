"""Names the steps that only change the range of the values, according to their net effect."""

import numpy as np

from tfexplore.augment.route.route import Route
from tfexplore.augment.step_kinds import Effect, StepKind
from tfexplore.graph import op_types
from tfexplore.graph.tensors import Array
from tfexplore.program.program import Op
from tfexplore.utils.formatting import number

_USUAL_RANGES = {(1 / 255, 0): "0..1", (255, 0): "0..255", (2, -1): "−1..1", (2 / 255, -1): "−1..1"}
_MAX_CHANNELS = 4


def net_rescaling(ops: list[Op], route: Route) -> Effect | None:
    """Return the net effect of casts and arithmetic with constants, or None if the values stay the same."""
    line = _scale_and_shift(ops, route)
    if line is None:
        return Effect(StepKind.RESCALE, "Normalise")
    if line[0].size > 1:
        title = "Subtract the mean colour" if np.ptp(line[0]) == 0 else "Normalise by mean and deviation"
        return Effect(StepKind.RESCALE, title, np.array(line).tobytes())
    scale, shift = line[0].item(), line[1].item()
    for usual, name in _USUAL_RANGES.items():
        if np.allclose([scale, shift], usual, rtol=0.01):
            return Effect(StepKind.RESCALE, f"Scale to {name}", usual)
    if np.allclose([scale, shift], [1, 0], rtol=0.01):
        return None
    parts = []
    if scale != 1:
        parts.append(f"scale by {number(scale)}")
    if shift:
        parts.append(f"shift by {number(shift)}")
    effect = Effect(StepKind.RESCALE, ", ".join(parts).capitalize(), (scale, shift))
    if not route.when[ops[-1].name]:
        return effect
    # Inside a branch, the arithmetic is an augmentation rather than a change of range.
    if scale == 1:
        return effect.retitled(StepKind.BRIGHTNESS, f"Brightness {'+' if shift > 0 else '−'}{number(abs(shift))}")
    if not shift and scale > 0:
        return effect.retitled(StepKind.GAIN, f"Brightness ×{number(scale)}")
    return effect.retitled(StepKind.CONTRAST if scale > 0 else StepKind.INVERT)


def _scale_and_shift(ops: list[Op], route: Route) -> tuple[Array, Array] | None:
    """Return the scale and shift, overall or per channel. Return None unless all operands are constants."""
    scale, shift = np.ones(1), np.zeros(1)
    for op in ops:
        if op.type not in op_types.ELEMENTWISE or op.type in op_types.BOUNDS:
            continue
        numbers = route.constants.numbers(route.settings(op)[0])
        if not numbers or len(numbers) > _MAX_CHANNELS or (scale.size > 1 and len(numbers) not in (1, scale.size)):
            return None
        scale, shift, operand = np.broadcast_arrays(scale, shift, np.array(numbers, float))
        if op.type in op_types.SUMS:
            shift = shift - operand if op.type == "Sub" else shift + operand
        else:
            factor = operand if op.type == "Mul" else 1 / np.where(operand, operand, np.nan)
            scale, shift = scale * factor, shift * factor
    return scale, shift


def clipping_effect(ops: list[Op], route: Route) -> Effect:
    bounds = [route.constants.number(tensor) for op in ops for tensor in route.settings(op)]
    if len(bounds) != 2 or None in bounds:
        return Effect.of(StepKind.CLIP)
    return Effect(StepKind.CLIP, f"Clip to {number(min(bounds))}..{number(max(bounds))}", frozenset(bounds))
