"""The rules about boxes that are not flipped, are lost, or become too small."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from tfexplore.augment.checks.evidence import AuditedRuns, RunEvidence
from tfexplore.augment.model import PlannedStep
from tfexplore.augment.step_kinds import Change, StepKind
from tfexplore.augment.trace import Step
from tfexplore.findings import Finding
from tfexplore.graph.tensors import Array
from tfexplore.utils.formatting import percent
from tfexplore.utils.rates import rate_of

_MIN_FLIP_DISTANCE = 0.01  # of the image; a correct flip would hardly move a box that is nearer to the centre
TINY_PIXELS = 8  # A narrower box is below the finest stride of common detectors.


def boxes_not_flipped(steps: list[Step]) -> Iterator[Finding[RunEvidence]]:
    """Detect a flip of the image that leaves the boxes unchanged."""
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


def lost_boxes(audited: AuditedRuns) -> Iterator[Finding[RunEvidence]]:
    """Report boxes that the pipeline drops."""
    runs = audited.runs[audited.runs["boxes_out"].notna() & (audited.runs["boxes_in"] > 0)]
    lost = (runs["boxes_in"] - runs["boxes_out"]).clip(lower=0)
    if not lost.any():
        return
    share_lost = {}  # for each step that can lose boxes, in the runs through that step
    for step in audited.plan.steps:
        through = runs["path"].isin(_paths_through(step, audited))
        if step.kind.may_lose_boxes and lost[through].any():
            share_lost[step] = lost[through].sum() / runs["boxes_in"][through].sum()
    worst_first = sorted(share_lost, key=lambda step: -share_lost[step])
    rate, emptied = rate_of(lost.sum(), runs["boxes_in"].sum()), (runs["boxes_out"] == 0).mean()
    message = f"The pipeline loses {rate.of('the boxes')}, and {percent(emptied)} of the runs end with no box."
    remedy = "Skip examples that have no box left, or narrow the ranges of the steps that move the image."
    is_example = lost > 0
    if worst_first:
        worst = worst_first[0]
        message += f" Runs through '{worst.title}' lose the most: {percent(share_lost[worst])} of their boxes."
        is_example &= runs["path"].isin(_paths_through(worst, audited))
        if worst.kind.change is Change.CROP:
            remedy = "Increase that crop's min_object_covered or smallest area, or skip examples that have no box left."
    evidence = RunEvidence.measured(lost.sum(), runs["boxes_in"].sum(), "boxes", runs[is_example])
    yield Finding("lost-boxes", message, remedy, evidence, tuple(step.node for step in worst_first))


def _paths_through(step: PlannedStep, audited: AuditedRuns) -> list[str]:
    return [path for path, picks in audited.picks.items() if audited.plan.takes(step, picks)]


def count_tiny(boxes: Array, size: tuple[int, ...]) -> int:
    return int((((boxes[:, 2:] - boxes[:, :2]) * size).min(axis=1) < TINY_PIXELS).sum())


def tiny_boxes(audited: AuditedRuns) -> Iterator[Finding[RunEvidence]]:
    """Report boxes that become too small to detect."""
    runs = audited.runs[audited.runs["boxes_tiny"].fillna(0) > 0]
    if len(runs):
        evidence = RunEvidence.measured(runs["boxes_tiny"].sum(), audited.runs["boxes_in"].sum(), "boxes", runs)
        message = f"The pipeline shrinks {evidence.estimate.of('the boxes')} to under {TINY_PIXELS} pixels across."
        remedy = "Drop boxes below a minimum size after cropping, or use a larger input size."
        yield Finding("tiny-boxes", message, remedy, evidence)
