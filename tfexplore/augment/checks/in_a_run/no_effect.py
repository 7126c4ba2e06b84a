"""A brightness step is too small to see."""

from tfexplore.augment.examination import Fault
from tfexplore.augment.pixel_encoding import UNIT_SPAN
from tfexplore.augment.step_kinds import StepKind
from tfexplore.augment.trace import Step


def fault(steps: list[Step]) -> Fault | None:
    for step in steps:
        dial = step.dials[0] if step.kind is StepKind.BRIGHTNESS and step.dials else None
        if dial and dial.high - dial.low < 0.008 * step.encoding.span:
            if step.encoding.span <= UNIT_SPAN:
                return Fault(
                    "no-effect", step.node, "Brightness can change by under 1% of the range", "Raise its amount."
                )
            return Fault(
                "no-effect",
                step.node,
                "Brightness can change by under 1% of the range: a setting meant for 0..1 on pixels in 0..255",
                "Scale the pixels to 0..1 before this step, or multiply its amount by 255.",
            )
    return None
