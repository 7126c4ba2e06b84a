"""Runs one task of an audit, and makes a row of each run."""

from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from tfexplore.augment.audit.rows import RunRow, Task, path_name
from tfexplore.augment.checks import STEP_FAULTS
from tfexplore.augment.checks.tiny_boxes import count_tiny
from tfexplore.augment.execute.feeding import Feed
from tfexplore.augment.execute.readout import RunReadout
from tfexplore.augment.execute.runner import Runner, runner_for
from tfexplore.augment.model import Picks, PlannedStep
from tfexplore.augment.step_kinds import Change, StepKind
from tfexplore.augment.trace import Step
from tfexplore.errors import TfExploreError
from tfexplore.samples.axis_order import size_of
from tfexplore.samples.box_formats import are_plausible


def run_task(pickled_plan: bytes, task: Task) -> list[RunRow]:
    runner = runner_for(pickled_plan)
    rows = []
    for offset, (index, seeds) in enumerate(task.runs):
        try:
            meter = _Meter(runner, runner.feed(task.samples[offset].loaded()))
        except TfExploreError as error:
            rows += [RunRow(index, seed, error=str(error)) for seed in seeds]
        else:
            rows += [meter.measured(RunRow(index, seed)) for seed in seeds]
    return rows


class _Verdict(NamedTuple):
    """What a run's steps show."""

    stretch: float = 1.0
    fault: str | None = None
    fault_node: str | None = None


class _Meter:
    """Measures the runs of one sample."""

    def __init__(self, runner: Runner, feed: Feed) -> None:
        self.runner, self.plan, self.feed = runner, runner.plan, feed
        # Unless a step resizes or changes values, all runs with the same flips have the same faults.
        self.needs_steps = any(step.kind.changes_values or step.kind is StepKind.RESIZE for step in self.plan.steps)
        self.flips = [step for step in self.plan.steps if step.kind.change is Change.FLIP]
        self.verdicts: dict[tuple[PlannedStep, ...], _Verdict] = {(): _Verdict()}

    def measured(self, row: RunRow) -> RunRow:
        plan, given = self.plan, self.feed.sample.boxes
        try:
            run = (self.runner.execute if self.needs_steps else self.runner.execute_quickly)(self.feed, row.seed)
        except TfExploreError as error:
            return replace(row, error=str(error))
        row.picks = run.picks(plan.outline)
        row.path = path_name(plan.choices(row.picks))
        row.boxes_in = None if given is None else len(given)
        if blocker := self.runner.blocker(run):
            return replace(row, error=f"Stopped at node {blocker.node!r}: {blocker.reason}.", error_node=blocker.node)
        image = run.image(plan.image.output)
        if image is None or image.ndim < 2 or not image.size:
            return replace(row, error="The result is no image, or an empty one.")
        row.height, row.width = size = size_of(image, plan.image.output_layout)
        row.min, row.max = float(image.min()), float(image.max())
        boxes, _ = run.final_boxes()
        if boxes is not None:
            row.boxes_out = len(boxes)
            if are_plausible(boxes):
                row.boxes_tiny = max(0, count_tiny(boxes, size) - count_tiny(given, self.feed.sample.image.shape[:2]))
        row.stretch, row.fault, row.fault_node = self._verdict(run, row.picks, row.seed)
        return row

    def _verdict(self, run: RunReadout, picks: Picks, seed: int) -> _Verdict:
        if self.needs_steps and self.plan.partners:  # the steps of a blend show one image's share alone
            return _Verdict(_stretch(run.steps()))
        if self.needs_steps:
            return _verdict_on(run.steps())
        flips = tuple(flip for flip in self.flips if self.plan.takes(flip, picks))
        if flips not in self.verdicts:
            self.verdicts[flips] = _verdict_on(self.runner.execute(self.feed, seed).steps())
        return self.verdicts[flips]


def _verdict_on(steps: list[Step]) -> _Verdict:
    for fault in STEP_FAULTS:
        if step := fault.locate(steps):
            return _Verdict(_stretch(steps), fault.rule, step.node)
    return _Verdict(_stretch(steps))


def _stretch(steps: list[Step]) -> float:
    """By what factor resizing changed the proportions of things; 1 is none."""
    factor = 1.0
    for before, step in pairwise(steps):
        (height, width), (new_height, new_width) = before.size, step.size
        if step.kind is StepKind.RESIZE and width and new_height:
            factor *= new_width * height / (new_height * width)
    return max(factor, 1 / factor) if factor else 1.0
