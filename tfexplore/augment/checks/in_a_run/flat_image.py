"""One step takes away nearly all of the contrast."""

from itertools import pairwise

from tfexplore.augment.examination import Fault
from tfexplore.augment.pixel_encoding import UNIT_SPAN
from tfexplore.augment.trace import Step


def fault(steps: list[Step]) -> Fault | None:
    for before, step in pairwise(steps):
        if step.kind.changes_values and _contrast(before) > 0.02 and _contrast(step) < 0.05 * _contrast(before):
            return Fault("flat-image", step.node, *_diagnosis(before))
    return None


def _contrast(step: Step) -> float:
    return float(step.encoding.decoded(step.image, most=32).std(axis=(0, 1)).max())


def _diagnosis(before: Step) -> tuple[str, str]:
    if before.encoding.span > UNIT_SPAN:
        return (
            "The image goes flat, as when a setting meant for 0..1 meets pixels in 0..255",
            "Scale the pixels to 0..1 before this step, or give it settings in the pixels' own range.",
        )
    return (
        "The image goes flat, as when a setting meant for 0..255 meets pixels in 0..1",
        "Give this step settings for 0..1: in Keras, value_range=(0, 1).",
    )
