"""Measures one run of an audit."""

from dataclasses import replace
from itertools import pairwise

from tfexplore.augment.annotations.feed import Feed
from tfexplore.augment.audit.rows import RunRow
from tfexplore.augment.audit.scores import Scorer
from tfexplore.augment.checks import first_problem
from tfexplore.augment.checks.boxes import count_tiny
from tfexplore.augment.checks.keypoints import keypoints_not_swapped
from tfexplore.augment.execute.runner import Runner
from tfexplore.augment.execute.step_scores import scores_of
from tfexplore.augment.model import BOXES
from tfexplore.augment.step_kinds import StepKind
from tfexplore.augment.trace import Step
from tfexplore.errors import TfExploreError
from tfexplore.samples.axis_order import size_of


def measured(row: RunRow, runner: Runner, feed: Feed, scorer: Scorer | None) -> RunRow:
    plan, given = runner.plan, feed.sample.boxes
    try:
        # Only the interpreter reads every parameter and annotation, which the model's scores need.
        run = runner.execute(feed, row.seed) if scorer else runner.execute_quickly(feed, row.seed, with_steps=True)
    except TfExploreError as error:
        return replace(row, error=str(error))
    row.picks = run.picks(plan.outline)
    row.path = "; ".join(f"{name}: {option}" for name, option in plan.choices(row.picks).items()) or "(the only path)"
    row.boxes_in = None if given is None else len(given)
    if blocker := run.stopped_by():
        node, reason = blocker
        return replace(row, error=f"The run stopped at node {node!r}: {reason}.", error_node=node)
    image = run.image(plan.image.output)
    if image is None or image.ndim < 2 or not image.size:
        return replace(row, error="The result is empty, or is not an image.")
    row.height, row.width = size = size_of(image, plan.image.output_layout)
    row.min, row.max = float(image.min()), float(image.max())
    if boxes := run.final_readings().get(BOXES):
        row.boxes_in, row.boxes_out = feed.object_count if len(given) else 0, len(boxes.values)
        row.boxes_tiny = max(0, count_tiny(boxes.values, size) - count_tiny(given, feed.image.shape[:2]))
    steps = run.steps()
    row.stretch = _stretch(steps)
    row.problem = next(keypoints_not_swapped(steps, feed.sample.flip_indices), None) or first_problem(steps)
    if scorer:
        row.accuracy, row.step_scores = scores_of(run, steps, scorer)
    return row


def _stretch(steps: list[Step]) -> float:
    """Return the factor by which resizing changed the aspect ratio. It is 1 if there was no change."""
    factor = 1.0
    for before, step in pairwise(steps):
        (height, width), (new_height, new_width) = before.size, step.size
        if step.kind is StepKind.RESIZE and width and new_height:
            factor *= new_width * height / (new_height * width)
    return max(factor, 1 / factor) if factor else 1.0
