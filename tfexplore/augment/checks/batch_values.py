"""The rules that need only the values of real batches, for sources whose steps cannot be followed."""

from collections.abc import Iterator, Sequence

import numpy as np

from tfexplore.augment.checks.evidence import RunEvidence
from tfexplore.augment.trace import Step
from tfexplore.findings import Finding
from tfexplore.utils.formatting import number

_MIN_SPAN = 0.02  # Even dark images span more than this after any usual scaling.
_MAX_VALUE = 300  # Brightness changes push pixels in 0..255 only a little further.
_MAX_SHIFT = 6  # A normalisation for 0..1 moves black no further below 0.
_MAX_CLASSES = 256
_MAX_BLENDED_SHARE = 0.5  # Interpolation affects only the edges of regions. A depth map has fractions everywhere.


def value_findings(examples: Sequence[Step], low: float, high: float) -> Iterator[Finding[RunEvidence]]:
    where = f"The values of the first {len(examples)} images lie in {number(low)}..{number(high)}"
    if not all(np.isfinite(each.image).all() for each in examples):
        yield _finding("out-of-range", "Some images contain NaN or infinite values.", "Look for a division by zero.")
    if 0 < high - low < _MIN_SPAN:
        yield _finding("scaled-twice", f"{where}, so they seem to be scaled twice.", "Divide by 255 only once.")
    if high > _MAX_VALUE and low > -_MAX_SHIFT and examples[0].image.dtype.kind == "f" and high < 255 * _MAX_SHIFT:
        message = f"{where}. A normalisation that is meant for 0..1 seems to receive pixels in 0..255."
        yield _finding("never-scaled", message, "Divide the pixels by 255 before you normalise them.")
    masks = [each.masks for each in examples if each.masks is not None and each.masks.dtype.kind == "f"]
    if any(0 < (mask % 1 != 0).mean() < _MAX_BLENDED_SHARE and 1 < mask.max() < _MAX_CLASSES for mask in masks):
        message = "The masks hold whole class numbers, but have fractions in places, so they seem to be interpolated."
        yield _finding("mask-interpolated", message, "Resize and warp masks with nearest-neighbour interpolation.")


def _finding(rule: str, message: str, remedy: str) -> Finding[RunEvidence]:
    return Finding(rule, message, remedy, RunEvidence(is_certain=True))
