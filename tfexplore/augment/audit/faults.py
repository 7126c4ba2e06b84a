"""What the steps of one run show to be wrong."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from tfexplore.augment.steps.op_effects import FLIP_CODES
from tfexplore.augment.trace import Step

CHANGING_VALUES = ("colour", "offset", "gain", "noise", "clip")
_THINNED = 32


def stretch(steps: list[Step]) -> float:
    """By what factor resizing changed the proportions of things; 1 is none."""
    factor = 1.0
    for before, step in pairwise(steps):
        (height, width), (new_height, new_width) = (
            each.colours.planes(each.image).shape[:2] for each in (before, step)
        )
        if step.kind == "resize" and width and new_height:
            factor *= new_width * height / (new_height * width)
    return max(factor, 1 / factor) if factor else 1.0


def faults(steps: list[Step]) -> Iterator[tuple[str, str]]:
    """Each fault of a run, with the node where it arises, the gravest first."""
    for before, step in pairwise(steps):
        if step.kind in FLIP_CODES and _leaves_boxes_behind(before, step):
            yield "boxes-not-flipped", step.node
    changing = [(before, step) for before, step in pairwise(steps) if step.kind in CHANGING_VALUES]
    for before, step in changing:
        if _contrast(before) > 0.02 and _contrast(step) < 0.05 * _contrast(before):
            yield "flat-image", step.node
    is_restored = any(step.kind == "standardise" for step in steps)
    if changing and not is_restored and _share_out_of_range(steps[-1]) > 0.05 + _share_out_of_range(steps[0]):
        yield "out-of-range", max((step for _, step in changing), key=_share_out_of_range).node
    for _, step in changing:
        span = float(np.abs(step.colours.white - step.colours.black).max())
        if step.kind == "offset" and step.dials and step.dials[0].high - step.dials[0].low < 0.008 * span:
            yield "no-effect", step.node


def _leaves_boxes_behind(before: Step, step: Step) -> bool:
    if before.boxes is None or step.boxes is None or before.boxes.shape != step.boxes.shape:
        return False
    axis = int(step.kind == "flip_lr")
    is_off_centre = np.abs(before.boxes[:, axis] + before.boxes[:, axis + 2] - 1).max(initial=0) > 0.01
    return bool(is_off_centre and np.allclose(before.boxes, step.boxes))


def _contrast(step: Step) -> float:
    return float(step.colours.true(step.image, _THINNED).std(axis=(0, 1)).max())


def _share_out_of_range(step: Step) -> float:
    return float((np.abs(step.colours.true(step.image, _THINNED) - 0.5) > 0.52).mean())
