"""Detects a step that removes nearly all of the image's contrast."""

from collections.abc import Iterator
from itertools import pairwise

from tfexplore.augment.checks.evidence import RunEvidence
from tfexplore.augment.pixel_encoding import MAX_UNIT_SPAN
from tfexplore.augment.trace import Step
from tfexplore.findings import Finding

_MIN_CONTRAST_BEFORE = 0.02  # An image with a smaller standard deviation (in 0..1) was already flat.
_MIN_SHARE_KEPT = 0.05  # Deliberate contrast changes keep far more than this.


def findings(steps: list[Step]) -> Iterator[Finding[RunEvidence]]:
    for before, step in pairwise(steps):
        contrast = _contrast(before) if step.kind.changes_values else 0
        if contrast <= _MIN_CONTRAST_BEFORE or _contrast(step) >= _MIN_SHARE_KEPT * contrast:
            continue
        if before.encoding.span > MAX_UNIT_SPAN:
            cause = "Its settings seem to be meant for pixels in 0..1, but the pixels are in 0..255."
            remedy = "Scale the pixels to 0..1 before this step, or change its settings to suit the range 0..255."
        else:
            cause = "Its settings seem to be meant for pixels in 0..255, but the pixels are in 0..1."
            remedy = "Change the step's settings to suit the range 0..1. In Keras, pass value_range=(0, 1)."
        message = f"'{step.title}' removes nearly all contrast from the image. {cause}"
        yield Finding("flat-image", message, remedy, RunEvidence(), (step.node,))


def _contrast(step: Step) -> float:
    return float(step.encoding.decoded(step.image, max_side=32).std(axis=(0, 1)).max())
