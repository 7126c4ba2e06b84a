"""Recognises sequences of effects that form one step. For example, a transpose and a flip form a rotation."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np

from tfexplore.augment.route.route import Route
from tfexplore.augment.step_kinds import Change, Effect, StepKind
from tfexplore.graph import op_types
from tfexplore.graph.tensors import Array
from tfexplore.program.program import Op
from tfexplore.utils.formatting import number

_USUAL_RANGES = {(1 / 255, 0): "0..1", (255, 0): "0..255", (2, -1): "−1..1", (2 / 255, -1): "−1..1"}
_MAX_CHANNELS = 4
_SCALED_TWICE = 1e-4  # One change of range gives at least 1 / 255, and two give about 1 / 65,000.


class OpGroup(NamedTuple):
    """Ops that have one effect together."""

    effect: Effect
    ops: list[Op]


# An idiom takes the remaining groups. It returns how many of them form the next step, and that step's effect.
Idiom: TypeAlias = Callable[[list[OpGroup], Route], tuple[int, Effect] | None]

_SEQUENCES = {
    (StepKind.SUBTRACT_MEAN, StepKind.GAIN, StepKind.ADD_MEAN): StepKind.CONTRAST,
    (StepKind.FLIP_LEFT_RIGHT, StepKind.TRANSPOSE): StepKind.TURN_ANTICLOCKWISE,
    (StepKind.TRANSPOSE, StepKind.FLIP_UP_DOWN): StepKind.TURN_ANTICLOCKWISE,
    (StepKind.TRANSPOSE, StepKind.FLIP_LEFT_RIGHT): StepKind.TURN_CLOCKWISE,
    (StepKind.FLIP_UP_DOWN, StepKind.TRANSPOSE): StepKind.TURN_CLOCKWISE,
    (StepKind.ENCODE, StepKind.DECODE): StepKind.JPEG_QUALITY,
    (StepKind.SHIFT_BITS_RIGHT, StepKind.SHIFT_BITS_LEFT): StepKind.POSTERISE,
}


def with_idioms_joined(groups: list[OpGroup], route: Route) -> Iterator[OpGroup]:
    while groups:
        matches = (idiom(groups, route) for idiom in _IDIOMS)
        length, effect = next(filter(None, matches), (1, groups[0].effect))
        if effect.kind not in (StepKind.BRANCHES_MEET, StepKind.TAKE_PARTNER):
            yield OpGroup(effect, _ops_of(groups[:length]))
        groups = groups[length:]


def _ops_of(groups: list[OpGroup]) -> list[Op]:
    return [op for group in groups for op in group.ops]


def _is_at(groups: list[OpGroup], index: int, kind: StepKind) -> bool:
    return index < len(groups) and groups[index].effect.kind is kind


def _end_of_run(groups: list[OpGroup], start: int, kind: StepKind) -> int:
    while _is_at(groups, start, kind):
        start += 1
    return start


def _round_trip_through_hsv(groups: list[OpGroup], route: Route) -> tuple[int, Effect] | None:
    if not _is_at(groups, 0, StepKind.TO_HSV):
        return None
    for length, group in enumerate(groups, start=1):
        if group.effect.kind is StepKind.BRANCHES_MEET:
            break
        if group.effect.kind is StepKind.FROM_HSV:
            return length, Effect.of(_change_in_hsv(_ops_of(groups[:length]), route))
    return None


def _change_in_hsv(ops: list[Op], route: Route) -> StepKind:
    """Identify a change in HSV space: an addition changes the hue, and a multiplication the saturation."""
    drawn = {op.type for op in ops if route.direct_draws(op)}
    if any(op_type in op_types.ADDITIONS for op_type in drawn):
        return StepKind.HUE_AND_SATURATION if "Mul" in drawn else StepKind.HUE
    return StepKind.SATURATION if "Mul" in drawn else StepKind.ADJUST_HSV


def _standardising(groups: list[OpGroup], route: Route) -> tuple[int, Effect] | None:
    last = _end_of_run(groups, 1, StepKind.RESCALE)
    if _is_at(groups, 0, StepKind.SUBTRACT_MEAN) and _is_at(groups, last, StepKind.DIVIDE_BY_SPREAD):
        return last + 1, Effect.of(StepKind.STANDARDISE)
    return None


def _fixed_sequence(groups: list[OpGroup], route: Route) -> tuple[int, Effect] | None:
    for sequence, kind in _SEQUENCES.items():
        if sequence == tuple(group.effect.kind for group in groups[: len(sequence)]):
            return len(sequence), Effect.of(kind)
    return None


def _grey_in_three_channels(groups: list[OpGroup], route: Route) -> tuple[int, Effect] | None:
    changes = [group.effect.kind.change for group in groups[:2]]
    return (2, Effect.of(StepKind.GREY)) if changes == [Change.CHANNEL_MIX, Change.CHANNEL_COUNT] else None


def _rescaling(groups: list[OpGroup], route: Route) -> tuple[int, Effect] | None:
    """Match arithmetic with constants, and a saturating cast to integers if one follows."""
    length = _end_of_run(groups, 0, StepKind.RESCALE)
    lines = [_scale_and_shift(_ops_of(groups[:end]), route) for end in range(1, length + 1)]
    # A second division by 255 is a step of its own, so that it can be seen.
    too_small = (end for end, line in enumerate(lines) if end and line and _is_second_scaling(lines[end - 1], line))
    length = next(too_small, length)
    cast = _end_of_run(groups, length, StepKind.CLIP)
    if cast and _is_at(groups, cast, StepKind.TO_INTEGERS):
        length = cast + 1
    if not length:
        return None
    ops, last = _ops_of(groups[:length]), groups[length - 1].effect
    if (line := _scale_and_shift(ops, route)) is None:
        return length, Effect(StepKind.RESCALE, "Normalise", is_guess=bool(route.when[ops[-1].name]))
    effect = _net_rescaling(*line, ops, route) or Effect(StepKind.RESCALE, last.title, last.details)
    return length, effect._replace(line=line if line[0].size in (1, 3) and line[0].all() else None)


def _is_second_scaling(before: tuple[Array, Array] | None, after: tuple[Array, Array]) -> bool:
    return before is not None and 0 < np.abs(after[0]).max() < _SCALED_TWICE < np.abs(before[0]).max() < 1


def _clipping(groups: list[OpGroup], route: Route) -> tuple[int, Effect] | None:
    length = _end_of_run(groups, 0, StepKind.CLIP)
    return (length, _clipping_effect(_ops_of(groups[:length]), route)) if length else None


def _mixing(groups: list[OpGroup], route: Route) -> tuple[int, Effect] | None:
    """Match the ops that mix in other images, after any op that weights this image or cuts a hole in it."""
    first = groups[0]
    prepares = first.effect.kind in (StepKind.GAIN, StepKind.ERASE) or (first.effect.is_guess and len(first.ops) > 1)
    length = start = int(prepares and first.effect.kind.change is not Change.MIX)
    while length < len(groups) and groups[length].effect.kind.change is Change.MIX:
        length += 1
    if length == start:
        return None
    plain_titles = tuple(title for group in groups[:length] for title in group.effect.plainly)
    return length, groups[length - 1].effect._replace(plain_titles=plain_titles)


def _net_rescaling(scales: Array, shifts: Array, ops: list[Op], route: Route) -> Effect | None:
    """Return the net effect of casts and arithmetic with constants, or None if the values stay the same."""
    if scales.size > 1:
        title = "Subtract the mean colour" if np.ptp(scales) == 0 else "Normalise by mean and deviation"
        return Effect(StepKind.RESCALE, title, np.array([scales, shifts]).tobytes())
    scale, shift = scales.item(), shifts.item()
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
    # Inside a branch, or from bytes to bytes, the arithmetic changes the picture rather than its range.
    ends = route.image_inputs(ops[0])[0], ops[-1].output
    if not route.when[ops[-1].name] and any(route.program.dtype(tensor) != "uint8" for tensor in ends):
        return effect
    if np.isclose(scale, 1, rtol=0.01):  # TensorFlow converts back to bytes with a factor of 255.5.
        return effect.retitled(StepKind.BRIGHTNESS, f"Brightness {'+' if shift > 0 else '−'}{number(abs(shift))}")
    if not shift and scale > 0:
        return effect.retitled(StepKind.GAIN, f"Brightness ×{number(scale)}")
    return effect.retitled(StepKind.CONTRAST if scale > 0 else StepKind.INVERT)


def _scale_and_shift(ops: list[Op], route: Route) -> tuple[Array, Array] | None:
    """Return the scale and shift, overall or per channel. Return None unless all operands are constants."""
    scale, shift = np.ones(1), np.zeros(1)
    for op in ops:
        if len(route.image_inputs(op)) > 1:
            return None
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


def _clipping_effect(ops: list[Op], route: Route) -> Effect:
    bounds = [route.constants.number(tensor) for op in ops for tensor in route.settings(op)]
    if len(bounds) != 2 or None in bounds:
        return Effect.of(StepKind.CLIP)
    return Effect(StepKind.CLIP, f"Clip to {number(min(bounds))}..{number(max(bounds))}", frozenset(bounds))


_IDIOMS: list[Idiom] = [
    _mixing,
    _round_trip_through_hsv,
    _standardising,
    _fixed_sequence,
    _grey_in_three_channels,
    _rescaling,
    _clipping,
]
