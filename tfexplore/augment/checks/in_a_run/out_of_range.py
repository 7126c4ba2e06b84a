"""Values go past black or white."""

import numpy as np

from tfexplore.augment.examination import Fault
from tfexplore.augment.pixel_encoding import UNIT_SPAN
from tfexplore.augment.step_kinds import StepKind
from tfexplore.augment.trace import Step
from tfexplore.utils.formatting import number

_RULE = "out-of-range"
_FOR_UNIT_RANGE = (
    "Give this step the pixels' own range: in Keras, value_range=(0, 1); elsewhere, divide its amount by 255."
)


def oversized_brightness(steps: list[Step]) -> Fault | None:
    """Told by the range of the draw, since a clip after it may hide where the values went."""
    for step in steps:
        if step.kind is StepKind.BRIGHTNESS and step.dials and step.encoding.span <= UNIT_SPAN:
            most = max(abs(step.dials[0].low), abs(step.dials[0].high))
            if most > 2 * step.encoding.span:
                message = (
                    f"Brightness changes by up to {number(most)}, a setting meant for 0..255, on pixels in a unit range"
                )
                return Fault(_RULE, step.node, message, _FOR_UNIT_RANGE)
    return None


def fault(steps: list[Step]) -> Fault | None:
    changing = [step for step in steps if step.kind.changes_values]
    if not changing or any(step.kind is StepKind.STANDARDISE for step in steps):
        return None
    if _share_beyond(steps[-1]) <= 0.05 + _share_beyond(steps[0]):
        return None
    step = max(changing, key=_share_beyond)
    if step.encoding.span <= UNIT_SPAN and _share_beyond(step, margin=4) > 0.05:
        message = "Values land far past black or white, as when a setting meant for 0..255 meets pixels in 0..1"
        return Fault(_RULE, step.node, message, _FOR_UNIT_RANGE)
    return Fault(
        _RULE,
        step.node,
        "Over 5% of the values are pushed past black or white and stay there",
        "Clip after the colour steps, and check that their amounts suit the pixels' range.",
    )


def _share_beyond(step: Step, margin: float = 0.02) -> float:
    return float((np.abs(step.encoding.decoded(step.image, most=32) - 0.5) > 0.5 + margin).mean())
