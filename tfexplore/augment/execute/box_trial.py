"""A graph does not say how it writes boxes, but its flip of a trial box shows it."""

from collections.abc import Callable
from contextlib import suppress
from itertools import pairwise

import numpy as np

from tfexplore.augment import forcing
from tfexplore.augment.execute.feeding import Feed, feed_for
from tfexplore.augment.execute.readout import RunReadout
from tfexplore.augment.model import Plan, PlannedStep
from tfexplore.augment.step_kinds import Change, StepKind
from tfexplore.augment.trace import Step
from tfexplore.errors import TfExploreError
from tfexplore.samples.box_formats import FORMATS, USUAL, BoxFormat, mirrored
from tfexplore.samples.sample import Sample

_TRIAL = Sample(np.zeros((480, 640, 3), np.uint8), [[0.15, 0.05, 0.7, 0.8]])


def box_format_of(plan: Plan, execute: Callable[[Feed, int, forcing.Forced], RunReadout]) -> BoxFormat:
    """The first format in which the box is mirrored with the image; the usual one if there is none, or no flip."""
    flip = next((step for step in plan.steps if step.kind.change is Change.FLIP and step.boxes), None)
    if flip is None:
        return USUAL
    force = plan.picks_leading_to(flip)
    for box_format in FORMATS:
        with suppress(TfExploreError):
            if _mirrors(flip, execute(feed_for(plan, _TRIAL, box_format), 0, forcing.resolve(plan, force)).steps()):
                return box_format
    return USUAL


def _mirrors(flip: PlannedStep, steps: list[Step]) -> bool:
    for before, step in pairwise(steps):
        if step.id == flip.id and before.boxes is not None and step.boxes is not None:
            expected = mirrored(before.boxes, left_right=flip.kind is StepKind.FLIP_LEFT_RIGHT)
            return expected.shape == step.boxes.shape and np.allclose(expected, step.boxes, atol=0.01)
    return False
