"""Detects colour steps that push values below black or above white."""

from collections.abc import Iterator

import numpy as np

from tfexplore.augment.checks.evidence import RunEvidence
from tfexplore.augment.pixel_encoding import MAX_UNIT_SPAN
from tfexplore.augment.step_kinds import StepKind
from tfexplore.augment.trace import Step
from tfexplore.findings import Finding
from tfexplore.utils.formatting import number, percent

_RULE = "out-of-range"
_UNIT_RANGE_REMEDY = "Pass value_range=(0, 1) to a Keras layer. In other code, divide the step's amount by 255."
_MAX_SHARE_OUTSIDE = 0.05  # Mild colour changes push a few highlights out of range, which is harmless.
# These three thresholds are multiples of white minus black.
_SMALL_MARGIN = 0.02  # This allows for rounding, and for the overshoot of interpolation.
_LARGE_MARGIN = 4  # Values this far outside point to a setting that was meant for 0..255.
_MAX_BRIGHTNESS_CHANGE = 2  # A change of 1 already turns any image completely black or white.


def oversized_brightness(steps: list[Step]) -> Iterator[Finding[RunEvidence]]:
    """Check the range of each brightness change, because a later clip can hide its effect on the values."""
    for step in steps:
        if step.kind is StepKind.BRIGHTNESS and step.dials and step.encoding.span <= MAX_UNIT_SPAN:
            change = max(abs(step.dials[0].low), abs(step.dials[0].high))
            if change > _MAX_BRIGHTNESS_CHANGE * step.encoding.span:
                message = (
                    f"'{step.title}' changes the pixels by up to {number(change)}. That suits pixels in 0..255, but "
                    f"here white and black differ by only {number(step.encoding.span)}."
                )
                yield Finding(_RULE, message, _UNIT_RANGE_REMEDY, RunEvidence(), (step.node,))


def findings(steps: list[Step]) -> Iterator[Finding[RunEvidence]]:
    changing = [step for step in steps if step.kind.changes_values]
    if not changing or any(step.kind is StepKind.STANDARDISE for step in steps):
        return
    if _share_outside(steps[-1]) <= _MAX_SHARE_OUTSIDE + _share_outside(steps[0]):
        return
    step = max(changing, key=_share_outside)
    message = f"'{step.title}' pushes over {percent(_MAX_SHARE_OUTSIDE)} of the values below black or above white."
    remedy = "Clip the values after the colour steps, and check that their amounts suit the range of the pixels."
    if step.encoding.span <= MAX_UNIT_SPAN and _share_outside(step, _LARGE_MARGIN) > _MAX_SHARE_OUTSIDE:
        message += " Its settings seem to be meant for pixels in 0..255, but the pixels are in 0..1."
        remedy = _UNIT_RANGE_REMEDY
    yield Finding(_RULE, message, remedy, RunEvidence(), (step.node,))


def _share_outside(step: Step, margin: float = _SMALL_MARGIN) -> float:
    return float((np.abs(step.encoding.decoded(step.image, max_side=32) - 0.5) > 0.5 + margin).mean())
