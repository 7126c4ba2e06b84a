"""The image flips and its boxes do not."""

from itertools import pairwise

import numpy as np

from tfexplore.augment.examination import Fault
from tfexplore.augment.step_kinds import Change, StepKind
from tfexplore.augment.trace import Step


def fault(steps: list[Step]) -> Fault | None:
    for before, step in pairwise(steps):
        if step.kind.change is Change.FLIP and _leaves_boxes_behind(before, step):
            axis = "x" if step.kind is StepKind.FLIP_LEFT_RIGHT else "y"
            return Fault(
                "boxes-not-flipped",
                step.node,
                "The image is flipped while its boxes stay where they were",
                f"Mirror the boxes on the same draw as the image: the new {axis}min is 1 - {axis}max.",
            )
    return None


def _leaves_boxes_behind(before: Step, step: Step) -> bool:
    if before.boxes is None or step.boxes is None or before.boxes.shape != step.boxes.shape:
        return False
    axis = int(step.kind is StepKind.FLIP_LEFT_RIGHT)
    is_off_centre = np.abs(before.boxes[:, axis] + before.boxes[:, axis + 2] - 1).max(initial=0) > 0.01
    return bool(is_off_centre and np.allclose(before.boxes, step.boxes))
