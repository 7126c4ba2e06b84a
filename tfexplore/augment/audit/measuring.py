"""Runs one share of an audit, and makes a row of each run. Belongs in a worker."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from tfexplore.augment.audit.rows import Share, failed_row, path_name
from tfexplore.augment.feeding import Feed, feed_for
from tfexplore.augment.plan import Plan
from tfexplore.augment.recipes import Recipe
from tfexplore.augment.running import Runner, runner_for
from tfexplore.augment.trace import Step
from tfexplore.errors import TfExploreError
from tfexplore.graph.tensors import Array

TINY_PIXELS = 8  # a box narrower than this is below the finest stride of common detectors
_CHANGING_VALUES = ("colour", "offset", "gain", "noise", "clip")
_FLIPS = ("flip_lr", "flip_ud")
_THINNED = 32

Verdicts = dict[tuple[Recipe, ...], dict[str, Any]]


def measure(pickled_plan: bytes, share: Share) -> list[dict[str, Any]]:
    runner = runner_for(pickled_plan)
    rows = []
    for offset, (index, seeds) in enumerate(share.runs):
        try:
            feed = feed_for(runner.plan, share.samples[offset].loaded())
        except TfExploreError as error:
            rows += [failed_row(index, seed, str(error)) for seed in seeds]
        else:
            verdicts: Verdicts = {}
            rows += [{"sample": index, "seed": seed} | _row(runner, feed, seed, verdicts) for seed in seeds]
    return rows


def _row(runner: Runner, feed: Feed, seed: int, verdicts: Verdicts) -> dict[str, Any]:
    plan, given = runner.plan, feed.sample.boxes
    varies = any(recipe.code in (*_CHANGING_VALUES, "resize") for recipe in plan.recipes)
    try:
        reading = runner.execute(feed, seed, {}, {}) if varies else runner.execute_quickly(feed, seed, {})
    except TfExploreError as error:
        return {"error": str(error)}
    choices = reading.choices(plan.outline)
    row: dict[str, Any] = {
        "path": path_name(choices),
        "choices": choices,
        "boxes_in": None if given is None else len(given),
    }
    if blocker := runner.blocker(reading):
        return row | {"error": f"Stopped at node {blocker.node!r}: {blocker.reason}."}
    image = reading.image(plan.image.output)
    if image is None or image.ndim < 2 or not image.size:
        return row | {"error": "The result is no image, or an empty one."}
    size = image.shape[-2:] if plan.image.output_layout.endswith("CHW") else image.shape[:2]
    row |= {"height": size[0], "width": size[1], "min": float(image.min()), "max": float(image.max())}
    boxes, _ = reading.boxes([plan.boxes.output] if plan.boxes else [])
    if boxes is not None:
        made_tiny = _count_tiny(boxes, size) - _count_tiny(given, feed.sample.image.shape[:2])
        row |= {"boxes_out": len(boxes), "boxes_tiny": max(0, made_tiny)}
    # Unless a step resizes or changes values, all runs of a sample with the same flips have the same faults.
    flips = tuple(recipe for recipe in plan.recipes if recipe.code in _FLIPS and _is_on_path(recipe, choices, plan))
    if varies or flips not in verdicts:
        steps = (reading if varies else runner.execute(feed, seed, {}, {})).steps() if varies or flips else []
        fault, node = next(_faults(steps), (None, None))
        verdicts[flips] = {"stretch": _stretch(steps), "fault": fault, "fault_node": node}
    return row | verdicts[flips]


def _is_on_path(recipe: Recipe, choices: dict[str, str], plan: Plan) -> bool:
    options = ((d.name, option.label) for d in plan.decisions for option in d.options if recipe in option.contents)
    return not recipe.when or any(choices.get(name) == label for name, label in options)


def _count_tiny(boxes: Array, size: tuple[int, ...]) -> int:
    return int((((boxes[:, 2:] - boxes[:, :2]) * size).min(axis=1) < TINY_PIXELS).sum())


def _stretch(steps: list[Step]) -> float:
    """By what factor resizing changed the proportions of things; 1 is none."""
    factor = 1.0
    for before, step in pairwise(steps):
        (height, width), (new_height, new_width) = (
            each.colours.planes(each.image).shape[:2] for each in (before, step)
        )
        if step.kind == "resize" and width and new_height:
            factor *= new_width * height / (new_height * width)
    return max(factor, 1 / factor) if factor else 1.0


def _faults(steps: list[Step]) -> Iterator[tuple[str, str]]:
    """Each fault of a run, with the node where it arises, the gravest first."""
    for before, step in pairwise(steps):
        if step.kind in _FLIPS and _leaves_boxes_behind(before, step):
            yield "boxes-not-flipped", step.node
    changing = [(before, step) for before, step in pairwise(steps) if step.kind in _CHANGING_VALUES]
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
