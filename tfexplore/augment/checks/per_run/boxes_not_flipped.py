"""Detects a flip of the image that leaves the boxes unchanged."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from tfexplore.augment.checks.evidence import RunEvidence
from tfexplore.augment.step_kinds import Change, StepKind
from tfexplore.augment.trace import Step
from tfexplore.findings import Finding

_MIN_FLIP_DISTANCE = 0.01  # of the image; a correct flip would hardly move a box that is nearer to the centre


def findings(steps: list[Step]) -> Iterator[Finding[RunEvidence]]:
    for before, step in pairwise(steps):
        if step.kind.change is Change.FLIP and _boxes_did_not_move(before, step):
            axis = "x" if step.kind is StepKind.FLIP_LEFT_RIGHT else "y"
            remedy = f"Flip the boxes whenever the image is flipped: the new {axis}min is 1 - {axis}max."
            message = f"'{step.title}' flips the image, but not its boxes."
            yield Finding("boxes-not-flipped", message, remedy, RunEvidence(), (step.node,))


def _boxes_did_not_move(before: Step, step: Step) -> bool:
    if before.boxes is None or step.boxes is None or before.boxes.shape != step.boxes.shape:
        return False
    axis = int(step.kind is StepKind.FLIP_LEFT_RIGHT)
    flip_distance = np.abs(before.boxes[:, axis] + before.boxes[:, axis + 2] - 1).max(initial=0)
    return bool(flip_distance > _MIN_FLIP_DISTANCE and np.allclose(before.boxes, step.boxes))
