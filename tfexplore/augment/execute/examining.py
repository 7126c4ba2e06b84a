"""Runs a pipeline on test images, to collect the facts for the checks that need no data set."""

import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from tfexplore.augment.annotations.experiment import PYTHON_RUNS, Experiment
from tfexplore.augment.checks import first_problem, not_checked
from tfexplore.augment.checks.evidence import Examination, ExampleRun, RunEvidence
from tfexplore.augment.execute.label_mixing import label_finding
from tfexplore.augment.execute.overflow import overflows
from tfexplore.augment.execute.patch_experiments import PatchExperiments
from tfexplore.augment.execute.second_images import second_image_finding
from tfexplore.augment.model import Plan
from tfexplore.augment.step_kinds import Change
from tfexplore.augment.trace import Step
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
            if not step.encoding.is_uncertain:
                exam.encodings.setdefault(step.id, step.encoding)
            if step.kind.change in (Change.FLIP, Change.TURN) and _swaps_red_and_blue(before, step):
                exam.reversing_channels.add(step.id)
            if plan.runs_python:
                results_by_input[step.id, _digest(before.image)].add(_digest(step.image))
    exam.varying = {step.id for step in plan.steps if any(plan.program.ops[draw].stream for draw in step.draws)}
    exam.varying |= {step_id for (step_id, _), digests in results_by_input.items() if len(digests) > 1}
    for subject, findings in _experiments_on_outputs(experiments, experiment):
        for finding in findings:
            if finding.rule == not_checked.RULE:
                exam.unchecked.setdefault(finding.node, finding)
            else:
                exam.findings.append(finding)
        if subject and all(finding.rule != not_checked.RULE for finding in findings):
            exam.checked.append(subject)
    return exam


def _experiments_on_outputs(
    experiments: PatchExperiments, experiment: Experiment
) -> Iterator[tuple[str | None, Sequence[Finding[RunEvidence]]]]:
    """Yield what each experiment examines, and its findings."""
    for name, annotation in experiments.annotations.items():
        tracking, findings = experiments.verdict(name)
        # A flip of the wrong axis is correct for another format, so the user must be able to see the format.
        read_as = f", read as {tracking.format}" if tracking.format and not findings else ""
        yield f"the alignment of the {annotation.noun or name}{read_as}" if tracking.sources else None, findings
    yield None, list(overflows(experiments.runner, experiment))
    others = experiments.plan.other_outputs
    for second in others.second_images:
        finding = second_image_finding(second, experiments.runner_of_all_outputs, experiment)
        subject = f"that {second.output.name} is aligned with the image, or is an independent view of it"
        yield subject, [finding] if finding else []
    if others.mixed_labels:
        finding = label_finding(others.mixed_labels, experiments.runner_of_all_outputs, experiments.size)
        yield "the weights of the mixed labels", [finding] if finding else []


def _swaps_red_and_blue(before: Step, step: Step) -> bool:
    old, new = (each.encoding.decoded(each.image).mean(axis=(0, 1), dtype=float) for each in (before, step))
    return old.shape == new.shape and not np.allclose(old, new) and np.allclose(old[::-1], new)


def _stopped(blocker: Blocked, plan: Plan) -> Finding[RunEvidence]:
    if plan.program.ops[blocker.node].type in op_types.PYTHON_CALLBACKS and not plan.runs_python:
        remedy = "Pass the live data set or function instead of a file, so that its Python code can run."
    else:
        remedy = (
            "tfexplore's test input may not suit that node, so this need not be a mistake in your pipeline. To check "
            "the steps before the node, use load_pipeline(..., output=)."
        )
    message = f"Some steps could not be checked, because test runs stop at node {blocker.node!r}: {blocker.reason}."
    return not_checked.finding(message, remedy, blocker.node)


def _digest(image: Array) -> int:
    return zlib.crc32(np.ascontiguousarray(image).data)
