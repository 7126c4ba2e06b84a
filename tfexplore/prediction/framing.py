"""Maps boxes and masks back to the original image, when the user's preprocessing crops or pads it."""

from typing import NamedTuple

import numpy as np

from tfexplore.graph.tensors import Array
from tfexplore.prediction.answer import Answer
from tfexplore.runtime.inputs.examples import Examples
from tfexplore.runtime.inputs.preprocessing import Custom
from tfexplore.samples.sample import Sample

_PATCH_SHARE = 0.4  # The patch covers this much of the image's shorter side, so that a centre crop keeps all of it.
_MIN_SIDE = 8
_TOLERANCE = 0.01  # Smaller offsets are errors of the measurement.


class Frame(NamedTuple):
    """Where the original image lies in the model's input, as fractions of the input's height and width."""

    origin: Array
    extent: Array

    def to_original(self, answer: Answer) -> Answer:
        if answer.boxes is not None:
            return Answer.ranked(
                answer.labels, answer.scores, (answer.boxes - np.tile(self.origin, 2)) / np.tile(self.extent, 2)
            )
        classes = answer.class_map()
        axes = []
        for origin, extent, length in zip(self.origin, self.extent, classes.shape, strict=True):
            positions = origin + extent * (np.arange(length) + 0.5) / length
            axes.append(np.floor(positions * length).clip(-1, length).astype(int) + 1)
        return Answer.of_class_map(np.pad(classes, 1)[np.ix_(*axes)])  # A part that was cropped off gets class 0.


def measure_frame(examples: Examples, size: tuple[int, ...]) -> Frame | None:
    """Find out where a white patch ends up. Return None if the image is only stretched, or the patch is lost."""
    preprocessing, target = examples.preprocessing, examples.image_input
    if not target or not isinstance(preprocessing, Custom) or min(size) < _MIN_SIDE:
        return None
    sides = np.array(size)
    start = ((sides - _PATCH_SHARE * sides.min()) // 2).astype(int)
    blank = np.zeros((*size, 3), np.uint8)
    marked = blank.copy()
    marked[start[0] : -start[0], start[1] : -start[1]] = 255
    before, after = (
        target.image_in(preprocessing.apply(Sample(image), target)).astype(float) for image in (blank, marked)
    )
    change = np.nan_to_num(after - before).mean(axis=2)
    weights = np.abs(change - np.median(change))  # Standardising each image also changes the background.
    weights[weights < 0.1 * weights.max()] = 0
    if not weights.any():
        return None
    centres, widths = np.array([_centre_and_width(weights.sum(axis=1 - axis)) for axis in (0, 1)]).T
    extent = widths * sides / (sides - 2 * start)
    origin = centres - extent / 2
    return None if np.abs([origin, extent - 1]).max() < _TOLERANCE else Frame(origin, extent)


def _centre_and_width(profile: Array) -> tuple[float, float]:
    """Return the position and width of a plateau, as fractions of the profile's length."""
    positions = (np.arange(len(profile)) + 0.5) / len(profile)
    return float(np.average(positions, weights=profile)), float(profile.mean() / profile.max())
