"""Scores a model on the result of a run, and before and after each of the run's random steps."""

import math
from itertools import pairwise

from tfexplore.augment.audit.scores import AREA, Scorer, StepScore
from tfexplore.augment.execute.readout import RunReadout
from tfexplore.augment.model import PlannedStep
from tfexplore.augment.step_kinds import Change, Quantity, StepKind
from tfexplore.augment.trace import Step


def scores_of(run: RunReadout, steps: list[Step], scorer: Scorer) -> tuple[float | None, list[StepScore]]:
    """Return the accuracy on the run's result, and a score for each random step."""
    random = {step.id: step for step in run.plan.steps if step.is_random and _changes_the_picture(step)}
    pairs = [(before, step) for before, step in pairwise(steps) if step.id in random]
    needed = list(dict.fromkeys([*(step for pair in pairs for step in pair), steps[-1]]))
    accuracy, scores = dict(zip(needed, scorer(needed), strict=True)), []
    for before, step in pairs:
        if (old := accuracy[before]) is not None and (new := accuracy[step]) is not None:
            scores.append(StepScore(step.id, old, new, *_strength(random[step.id], before, step, run)))
    return accuracy[steps[-1]], scores


def _changes_the_picture(step: PlannedStep) -> bool:
    return not step.kind.only_recodes and step.kind is not StepKind.CLIP


def _strength(planned: PlannedStep, before: Step, step: Step, run: RunReadout) -> tuple[str | None, float | None]:
    op = run.plan.program[planned.tensor]
    if op.type == "CropAndResize" and (windows := run.read(op.inputs[1])) is not None:
        return AREA, abs(float(math.prod(windows[0, 2:] - windows[0, :2])))
    if step.kind.change is Change.CROP:
        return AREA, math.prod(step.size) / max(1, math.prod(before.size))
    amounts = (dial for dial in step.dials if not dial.name.startswith(Quantity.CHOICE.key))
    return next(((dial.name, dial.value) for dial in amounts), (None, None))
