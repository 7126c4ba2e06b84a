"""Runs one share of an audit, and makes a row of each run. Belongs in a worker."""

from typing import Any

from tfexplore.augment.audit.faults import CHANGING_VALUES, faults, stretch
from tfexplore.augment.audit.rows import Share, failed_row, path_name
from tfexplore.augment.execute.feeding import Feed
from tfexplore.augment.execute.readout import Reading
from tfexplore.augment.execute.runner import Runner, runner_for
from tfexplore.augment.find.outline import Choices
from tfexplore.augment.route.axes import size_of
from tfexplore.augment.steps.op_effects import FLIP_CODES
from tfexplore.augment.steps.planning import Recipe
from tfexplore.augment.trace import Step
from tfexplore.errors import TfExploreError
from tfexplore.graph.tensors import Array
from tfexplore.samples.box_formats import are_plausible

TINY_PIXELS = 8  # a box narrower than this is below the finest stride of common detectors

Row = dict[str, Any]


def measure(pickled_plan: bytes, share: Share) -> list[Row]:
    runner = runner_for(pickled_plan)
    rows = []
    for offset, (index, seeds) in enumerate(share.runs):
        try:
            meter = _Meter(runner, runner.feed(share.samples[offset].loaded()))
        except TfExploreError as error:
            rows += [failed_row(index, seed, str(error)) for seed in seeds]
        else:
            rows += [{"sample": index, "seed": seed} | meter.row(seed) for seed in seeds]
    return rows


class _Meter:
    """Measures the runs of one sample."""

    def __init__(self, runner: Runner, feed: Feed) -> None:
        self.runner, self.plan, self.feed = runner, runner.plan, feed
        # Unless a step resizes or changes values, all runs with the same flips have the same faults.
        self.needs_steps = any(recipe.code in (*CHANGING_VALUES, "resize") for recipe in self.plan.recipes)
        self.flips = [recipe for recipe in self.plan.recipes if recipe.code in FLIP_CODES]
        self.verdicts: dict[tuple[Recipe, ...], Row] = {(): _verdict([])}

    def row(self, seed: int) -> Row:
        plan, given = self.plan, self.feed.sample.boxes
        try:
            reading = (self.runner.execute if self.needs_steps else self.runner.execute_quickly)(self.feed, seed)
        except TfExploreError as error:
            return {"error": str(error)}
        choices = reading.choices(plan.outline)
        row: Row = {"path": path_name(choices), "choices": choices, "boxes_in": None if given is None else len(given)}
        if blocker := self.runner.blocker(reading):
            return row | {"error": f"Stopped at node {blocker.node!r}: {blocker.reason}."}
        image = reading.image(plan.image.output)
        if image is None or image.ndim < 2 or not image.size:
            return row | {"error": "The result is no image, or an empty one."}
        size = size_of(image, plan.image.output_layout)
        row |= {"height": size[0], "width": size[1], "min": float(image.min()), "max": float(image.max())}
        boxes, _ = reading.final_boxes()
        if boxes is not None:
            made_tiny = _count_tiny(boxes, size) - _count_tiny(given, self.feed.sample.image.shape[:2])
            row |= {"boxes_out": len(boxes), "boxes_tiny": max(0, made_tiny) if are_plausible(boxes) else None}
        return row | self.verdict(reading, choices, seed)

    def verdict(self, reading: Reading, choices: Choices, seed: int) -> Row:
        if self.needs_steps:
            is_blend = any(port.layout for port in self.plan.stand_ins)  # its steps show one image's share alone
            return _verdict(reading.steps()) | ({"fault": None, "fault_node": None} if is_blend else {})
        flips = tuple(flip for flip in self.flips if self.plan.takes(flip, choices))
        if flips not in self.verdicts:
            self.verdicts[flips] = _verdict(self.runner.execute(self.feed, seed).steps())
        return self.verdicts[flips]


def _verdict(steps: list[Step]) -> Row:
    fault, node = next(faults(steps), (None, None))
    return {"stretch": stretch(steps), "fault": fault, "fault_node": node}


def _count_tiny(boxes: Array, size: tuple[int, ...]) -> int:
    return int((((boxes[:, 2:] - boxes[:, :2]) * size).min(axis=1) < TINY_PIXELS).sum())
