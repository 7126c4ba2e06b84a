"""A brightness step is too small to see."""

import numpy as np

from tfexplore.augment.checks.evidence import StepFault
from tfexplore.augment.step_kinds import StepKind
from tfexplore.augment.trace import Step


def _locate(steps: list[Step]) -> Step | None:
    for step in steps:
        if step.kind is StepKind.BRIGHTNESS and step.dials:
            span = np.abs(step.encoding.white - step.encoding.black).max()
            if step.dials[0].high - step.dials[0].low < 0.008 * span:
                return step
    return None


FAULT = StepFault(
    "no-effect",
    _locate,
    "Brightness can change by under 1% of the range: a setting meant for 0..1 on pixels in 0..255",
    "Scale the pixels to 0..1 before this step, or multiply its amount by 255.",
)
