"""Runs a pipeline on test images, to collect the facts for the checks that need no data set."""

import zlib
from collections import defaultdict
from itertools import pairwise

import numpy as np

from tfexplore.augment.annotations.experiment import PYTHON_RUNS
from tfexplore.augment.checks import first_problem, not_checked
from tfexplore.augment.checks.evidence import Examination, ExampleRun, RunEvidence
from tfexplore.augment.execute.patch_experiments import PatchExperiments
from tfexplore.augment.model import Plan
from tfexplore.findings import Finding
from tfexplore.graph import op_types
from tfexplore.graph.tensors import Array
from tfexplore.runtime.tensorflow.interpreter import Blocked

_UNFORCED_RUNS = 8


def examination_of(experiments: PatchExperiments) -> Examination:
    plan, runner, exam = experiments.plan, experiments.runner, Examination()
    verdicts = {name: experiments.verdict(name) for name in plan.annotations}
    experiment = experiments.new_experiment({name: verdict.tracking for name, verdict in verdicts.items()})
    feed = runner.feed(experiment.sample(0), experiment.trackings)
    results_by_input: dict[tuple[str, int], set[int]] = defaultdict(set)
    for attempt in experiment.attempts(plan.steps, PYTHON_RUNS if plan.runs_python else _UNFORCED_RUNS, per_branch=2):
        run = runner.attempt(feed, *attempt)
        if blocker := run.stopped_by():
            exam.unchecked.setdefault(blocker.node, _stopped(blocker, plan))
            continue
        exam.runs += 1
        steps = run.steps()
        if problem := first_problem(steps):
            exam.problems.setdefault(problem, []).append(ExampleRun(feed.sample, *attempt))
        for before, step in pairwise(steps):
            exam.spans.setdefault(step.id, step.encoding.span)
            if plan.runs_python:
                results_by_input[step.id, _digest(before.image)].add(_digest(step.image))
    exam.varying = {step.id for step in plan.steps if any(plan.program.ops[draw].stream for draw in step.draws)}
    exam.varying |= {step_id for (step_id, _), digests in results_by_input.items() if len(digests) > 1}
    for finding in (finding for verdict in verdicts.values() for finding in verdict.findings):
        if finding.rule == not_checked.RULE:
            exam.unchecked.setdefault(finding.node, finding)
        else:
            exam.annotation_findings.append(finding)
    return exam


def _stopped(blocker: Blocked, plan: Plan) -> Finding[RunEvidence]:
    if plan.program.ops[blocker.node].type in op_types.PYTHON_CALLBACKS and not plan.runs_python:
        remedy = "Pass the live data set or function instead of a file, so that its Python code can run."
    else:
        remedy = "Fix the error in that node, or check only the steps before it with load_pipeline(..., output=)."
    message = f"Some steps could not be checked, because test runs stop at node {blocker.node!r}: {blocker.reason}."
    return not_checked.finding(message, remedy, blocker.node)


def _digest(image: Array) -> int:
    return zlib.crc32(np.ascontiguousarray(image).data)
