"""Titles for steps that only change the range of values, from their net effect."""

import numpy as np

from tfexplore.augment.route.route import Route
from tfexplore.program.flow import ELEMENTWISE
from tfexplore.program.program import Op
from tfexplore.wording import number


def rescaling_title(ops: list[Op], route: Route) -> str | None:
    """The net effect of casts and arithmetic with constants; None if there is none to tell."""
    scale, shift = np.ones(1), np.zeros(1)
    for op in ops:
        if op.kind not in ELEMENTWISE or op.kind in ("Minimum", "Maximum"):
            continue
        operand = route.constants.numbers(route.settings(op)[0])
        if operand is None or (len(operand) not in (1, scale.size) and scale.size > 1) or len(operand) > 4:
            return "Normalise"
        factor = np.array(operand, float)
        if "Div" in op.kind or op.kind == "Mul":
            factor = factor if op.kind == "Mul" else 1 / np.where(factor, factor, np.nan)
            scale, shift = scale * factor, shift * factor + 0 * scale
        else:
            scale, shift = scale + 0 * factor, shift - factor if op.kind == "Sub" else shift + factor
    if scale.size > 1:
        return "Subtract the mean colour" if np.ptp(scale) == 0 else "Normalise by mean and deviation"
    known = {(1 / 255, 0): "0..1", (255, 0): "0..255", (2, -1): "−1..1", (2 / 255, -1): "−1..1"}
    for (factor_wanted, shift_wanted), name in known.items():
        if np.allclose([scale[0], shift[0]], [factor_wanted, shift_wanted], rtol=0.01):
            return f"Scale to {name}"
    if np.allclose([scale[0], shift[0]], [1, 0], rtol=0.01):
        return None
    parts = [f"scale by {number(scale[0])}"] * bool(scale[0] != 1) + [f"shift by {number(shift[0])}"] * bool(shift[0])
    return ", ".join(parts).capitalize() or None


def clipping_title(ops: list[Op], route: Route) -> str:
    bounds = [route.constants.number(tensor) for op in ops for tensor in route.settings(op)]
    if len(bounds) != 2 or None in bounds:
        return "Clip"
    return f"Clip to {number(min(bounds))}..{number(max(bounds))}"
