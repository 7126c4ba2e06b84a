"""Detects a brightness step whose effect is too small to see."""

from collections.abc import Iterator

from tfexplore.augment.checks.evidence import RunEvidence
from tfexplore.augment.pixel_encoding import MAX_UNIT_SPAN
from tfexplore.augment.step_kinds import StepKind
from tfexplore.augment.trace import Step
from tfexplore.findings import Finding

_MIN_VISIBLE_RANGE = 0.008  # of white minus black, which is about 2 of 255 grey levels


def findings(steps: list[Step]) -> Iterator[Finding[RunEvidence]]:
    for step in steps:
        delta = step.dials[0] if step.kind is StepKind.BRIGHTNESS and step.dials else None
        if delta and delta.high - delta.low < _MIN_VISIBLE_RANGE * step.encoding.span:
            message = f"'{step.title}' changes the pixels by less than 1% of their range."
            remedy = "Increase the maximum brightness change."
            if step.encoding.span > MAX_UNIT_SPAN:
                message += " Its settings seem to be meant for pixels in 0..1, but the pixels are in 0..255."
                remedy = "Scale the pixels to 0..1 before this step, or multiply the brightness change by 255."
            yield Finding("no-effect", message, remedy, RunEvidence(), (step.node,))
