"""A graph does not say how it writes boxes, but its flip of a trial box shows it. Belongs in the worker."""

from collections.abc import Callable
from contextlib import suppress
from itertools import pairwise

import numpy as np

from tfexplore.augment import forcing
from tfexplore.augment.execute.feeding import Feed, feed_for
from tfexplore.augment.execute.readout import Reading
from tfexplore.augment.find.assembly import Plan
from tfexplore.augment.steps.op_effects import FLIP_CODES
from tfexplore.augment.steps.planning import Recipe
from tfexplore.augment.trace import Step
from tfexplore.errors import TfExploreError
from tfexplore.samples.box_formats import FORMATS, USUAL, BoxFormat, mirrored
from tfexplore.samples.sample import Sample

_TRIAL = Sample(np.zeros((480, 640, 3), np.uint8), [[0.15, 0.05, 0.7, 0.8]])


def box_format_of(plan: Plan, execute: Callable[[Feed, int, forcing.Forced], Reading]) -> BoxFormat:
    """The first format in which the box is mirrored with the image; the usual one if there is none, or no flip."""
    flip = next((recipe for recipe in plan.recipes if recipe.code in FLIP_CODES and recipe.boxes), None)
    if flip is None:
        return USUAL
    force = {decision.name: option.label for decision, option in plan.options_holding(flip)[:1]}
    for box_format in FORMATS:
        with suppress(TfExploreError):
            if _mirrors(flip, execute(feed_for(plan, _TRIAL, box_format), 0, forcing.resolve(plan, force)).steps()):
                return box_format
    return USUAL


def _mirrors(flip: Recipe, steps: list[Step]) -> bool:
    for before, step in pairwise(steps):
        if step.node == flip.node and before.boxes is not None and step.boxes is not None:
            expected = mirrored(before.boxes, flip.code)
            return expected.shape == step.boxes.shape and np.allclose(expected, step.boxes, atol=0.01)
    return False
