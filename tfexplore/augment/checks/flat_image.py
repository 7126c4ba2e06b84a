"""One step takes away nearly all of the contrast."""

from itertools import pairwise

from tfexplore.augment.checks.evidence import StepFault
from tfexplore.augment.trace import Step


def _locate(steps: list[Step]) -> Step | None:
    for before, step in pairwise(steps):
        if step.kind.changes_values and _contrast(before) > 0.02 and _contrast(step) < 0.05 * _contrast(before):
            return step
    return None


def _contrast(step: Step) -> float:
    return float(step.encoding.decoded(step.image, most=32).std(axis=(0, 1)).max())


FAULT = StepFault(
    "flat-image",
    _locate,
    "The image goes flat, as when a setting meant for 0..1 meets pixels in 0..255",
    "Scale the pixels to 0..1 before this step, or give it settings in the pixels' own range.",
)
