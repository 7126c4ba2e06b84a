"""Shrinks the images of a run for display, so that the worker need not send a float copy of each large photograph."""

import math

from tfexplore.augment.annotations import FIELD_TYPES
from tfexplore.augment.trace import ImageFacts, Step, Trace


def subsample(trace: Trace, steps: list[Step], max_pixels: int) -> None:
    """Replace each image that has more than `max_pixels`, and its masks, with a subsampled copy."""
    for step in steps:
        if (stride := math.ceil((math.prod(step.size) / max_pixels) ** 0.5)) <= 1:
            continue
        step.full_size, kept = ImageFacts.of(step.image), slice(None, None, stride)
        step.image = step.image[..., kept, kept] if step.encoding.channels_first else step.image[kept, kept]
        for each in FIELD_TYPES:
            if (values := getattr(step, each.name)) is not None:
                setattr(step, each.name, each.subsampled(values, stride))
    if steps[-1].full_size:
        trace.image = steps[-1].image
        vars(trace).update({each.name: getattr(steps[-1], each.name) for each in FIELD_TYPES})
