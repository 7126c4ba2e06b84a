"""Runs a pipeline on test pictures, for the checks that need no data set."""

import zlib
from collections import defaultdict
from dataclasses import replace
from itertools import pairwise

import numpy as np

from tfexplore.augment.checks import first_fault
from tfexplore.augment.examination import Examination, Gap, Proof
from tfexplore.augment.execute.marker_runs import Attempt
from tfexplore.augment.execute.marker_trial import MarkerTrial
from tfexplore.augment.model import Plan
from tfexplore.graph import op_types
from tfexplore.graph.tensors import Array
from tfexplore.runtime.tensorflow.interpreter import Blocked

_FREE_RUNS = 8
_PYTHON_RUNS = 48  # nothing but repeating a callback shows that it is random


def examination_of(trial: MarkerTrial) -> Examination:
    plan, runs = trial.plan, trial.runs
    boxes, masks = trial.boxes, trial.masks
    exam = Examination(box_drift=boxes.drift, mask_drift=masks.drift, new_mask_values=masks.new_values)
    sample = replace(runs.sample(Attempt(0, {})), masks=None)
    feed = runs.runner.feed(sample, boxes.tracking)
    results: dict[tuple[str, int], set[int]] = defaultdict(set)
    gaps: dict[str | None, Gap] = {}
    for attempt in runs.attempts(plan.steps, _PYTHON_RUNS if plan.runs_python else _FREE_RUNS, each=2):
        run = runs.runner.attempt(feed, *attempt)
        if blocker := run.stopped_by():
            gaps.setdefault(blocker.node, _gap(blocker, plan))
            continue
        exam.runs += 1
        steps = run.steps()
        if fault := first_fault(steps):
            exam.faults.setdefault(fault, []).append(Proof(sample, *attempt))
        for before, step in pairwise(steps):
            exam.spans.setdefault(step.id, (before.encoding.span, step.encoding.span))
            if plan.runs_python:
                results[step.id, _digest(before.image)].add(_digest(step.image))
    exam.varying = {step.id for step in plan.steps if any(plan.program.ops[draw].stream for draw in step.draws)}
    exam.varying |= {step_id for (step_id, _), digests in results.items() if len(digests) > 1}
    for gap in filter(None, (boxes.gap, masks.gap)):
        gaps.setdefault(gap.node, gap)
    exam.gaps = list(gaps.values())
    return exam


def _gap(blocker: Blocked, plan: Plan) -> Gap:
    if plan.program.ops[blocker.node].type in op_types.PYTHON_CALLBACKS and not plan.runs_python:
        remedy = "Pass the live data set or function, whose Python can run."
    else:
        remedy = "Mend that node, or check the steps before it with load_pipeline(..., output=)."
    return Gap(blocker.node, f"runs on a test picture stop at this node: {blocker.reason}", remedy)


def _digest(image: Array) -> int:
    return zlib.crc32(np.ascontiguousarray(image).data)
