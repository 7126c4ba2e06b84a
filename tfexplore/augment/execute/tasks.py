"""The functions that a Pipeline calls in a worker. Each call includes the plan, so any worker can serve it."""

import pickle
import zlib
from collections.abc import Sequence
from functools import lru_cache
from typing import cast

import numpy as np

from tfexplore.augment import forcing
from tfexplore.augment.annotations import FIELD_TYPES
from tfexplore.augment.annotations.base import Reading
from tfexplore.augment.annotations.feed import Feed
from tfexplore.augment.audit.rows import RunRow, Task
from tfexplore.augment.audit.scores import Scorer
from tfexplore.augment.checks.evidence import Examination
from tfexplore.augment.execute.audit_runs import measured
from tfexplore.augment.execute.effect_experiments import confirmed_effects
from tfexplore.augment.execute.examining import examination_of
from tfexplore.augment.execute.label_mixing import measure_shares
from tfexplore.augment.execute.patch_experiments import PatchExperiments
from tfexplore.augment.execute.plain_runs import plain_results
from tfexplore.augment.execute.readout import RunReadout
from tfexplore.augment.execute.runner import Runner
from tfexplore.augment.execute.subsampling import subsample
from tfexplore.augment.model import BOXES, MixedLabels, Picks, TimedPath
from tfexplore.augment.step_kinds import Effect
from tfexplore.augment.trace import Request, StoppedError, Trace
from tfexplore.errors import TfExploreError
from tfexplore.graph.tensors import Array, Tensor
from tfexplore.runtime.tensorflow import kernels
from tfexplore.samples.sample import Sample
from tfexplore.samples.sequence import load_partners
from tfexplore.worker import is_worker


@lru_cache(maxsize=8)
def _prepared(pickled_plan: bytes) -> PatchExperiments:
    """Return the runner and the experiments of a plan, which are kept between calls."""
    prepared = PatchExperiments(Runner(pickle.loads(zlib.decompress(pickled_plan))))
    if is_worker():
        kernels.tune_process()
    return prepared


@lru_cache(maxsize=1)
def _scorer(pickled_scorer: bytes) -> Scorer:
    return cast(Scorer, pickle.loads(pickled_scorer))


def confirm_effects(pickled_plan: bytes) -> dict[str, Effect]:
    return confirmed_effects(_prepared(pickled_plan))


def examine(pickled_plan: bytes) -> Examination:
    return examination_of(_prepared(pickled_plan))


def audit(pickled_plan: bytes, pickled_scorer: bytes | None, task: Task) -> list[RunRow]:
    prepared, scorer, rows = _prepared(pickled_plan), _scorer(pickled_scorer) if pickled_scorer else None, []
    for position, (index, seeds) in enumerate(task.runs):
        try:
            partners = load_partners(task.partners[position]) if task.partners else []
            feed = prepared.feed(task.samples[position].loaded(), partners)
        except TfExploreError as error:
            rows += [RunRow(index, seed, error=str(error)) for seed in seeds]
        else:
            rows += [measured(RunRow(index, seed), prepared.runner, feed, scorer) for seed in seeds]
    return rows


def time_ops(pickled_plan: bytes, sample: Sample, seed: int, picks: Picks) -> TimedPath:
    prepared = _prepared(pickled_plan)
    readout = prepared.runner.execute(prepared.feed(sample), seed, forcing.resolve(prepared.plan, picks))
    if blocker := readout.stopped_by():
        raise TfExploreError(f"The run stops at node {blocker.node!r}: {blocker.reason}. Try other samples.")
    op_ms = {name: 1000 * seconds for name, seconds in readout.execution.seconds.items()}
    return TimedPath(readout.picks(prepared.plan.outline), op_ms, readout.feed.notes)


def run_plainly(pickled_plan: bytes, skipped: list[str], images: list[Array], are_fitted: bool) -> list[Array]:
    return plain_results(_prepared(pickled_plan).plan, skipped, images, are_fitted)


def run(pickled_plan: bytes, sample: Sample, request: Request) -> Trace:
    prepared = _prepared(pickled_plan)
    plan, runner = prepared.plan, prepared.runner
    feed, forced = prepared.feed(sample, request.partners), forcing.resolve(plan, request.force)
    follows_boxes = plan.boxes and sample.labels is not None and not feed.feeds_labels
    if request.with_steps or request.draws or follows_boxes:
        readout = _execute_with_pins(runner, feed, forced, request)
    else:
        readout = runner.execute_quickly(feed, request.seed, forced)
    if readout.stopped_by() and runner.selectors.keys() & readout.execution.draws.keys():
        # A branch for portrait images can fail when a landscape image is forced into it.
        turned = _execute_with_pins(runner, prepared.feed(_rotated(sample), request.partners), forced, request)
        if not turned.stopped_by():
            turned.feed.notes.append("This path needs the other orientation, so the image was turned by 90°.")
            readout = turned
    readout.shows_misaligned = request.shows_misaligned
    if blocker := readout.stopped_by():
        raise StoppedError(blocker.node, blocker.reason, _trace(readout, request._replace(with_steps=True)))
    trace = _trace(readout, request)
    if request.with_steps and plan.other_outputs.mixed_labels:
        _add_shares(trace, plan.other_outputs.mixed_labels, prepared.runner_of_all_outputs, sample, request)
    return trace


def _execute_with_pins(runner: Runner, feed: Feed, forced: forcing.Forced, request: Request) -> RunReadout:
    """Set the pinned parameters one by one, because the range of each depends on the steps before it."""
    draws, pending = dict(request.draws), dict(request.pins)
    while True:
        readout = runner.execute(feed, request.seed, forced, draws)
        steps = readout.steps() if pending else []
        if not (dials := [dial for step in steps for dial in step.dials if dial.key in pending]):
            return readout
        draws |= dials[0].pinned(pending.pop(dials[0].key))


def _add_shares(trace: Trace, labels: MixedLabels, runner: Runner, sample: Sample, request: Request) -> None:
    def replay(feed: Feed, outputs: Sequence[Tensor]) -> RunReadout:
        return runner.attempt(feed, request.seed, trace.picks, outputs, trace.draws)

    if shares := measure_shares(labels, runner.feed(sample, {}, request.partners), replay):
        for step in (step for step in trace.steps if step.id == shares.step.id):
            step.shares = shares.image, shares.label


def _trace(readout: RunReadout, request: Request) -> Trace:
    plan, feed = readout.plan, readout.feed
    steps = readout.steps() if request.with_steps else []
    image, readings = readout.stored_image(plan.image.output), readout.final_readings()
    picks = readout.picks(plan.outline)
    notes = list(feed.notes)
    annotations = dict.fromkeys(each.name for each in FIELD_TYPES)
    for name in feed.trackings:
        annotations[name] = reading.values if (reading := readings.get(name)) else None
        if blocker := readout.blocker(plan.annotations[name].port.output):
            notes.append(f"The {name} could not be computed, because node {blocker.node!r} failed: {blocker.reason}.")
    trace = Trace(
        image=steps[-1].image if image is None else image,
        labels=_final_labels(readout, readings.get(BOXES)),
        seed=request.seed,
        choices=plan.choices(picks),
        picks=picks,
        draws=readout.execution.draws,
        notes=notes,
        fetch_steps=steps.copy,
        **annotations,
    )
    if request.max_pixels and steps:
        subsample(trace, steps, request.max_pixels)
    return trace


def _final_labels(readout: RunReadout, boxes: Reading | None) -> Array | None:
    plan = readout.plan
    made = readout.read(plan.labels.output) if plan.labels and readout.feed.feeds_labels else None
    if made is None:
        return readout.labels(boxes.kept if boxes else None)
    if plan.is_batched and made.ndim > (1 if plan.boxes else 0):
        made = made[0]
    if boxes and boxes.rows is not None and made.ndim:
        return made[boxes.rows] if len(made) > boxes.rows.max(initial=-1) else readout.labels(boxes.kept)
    return made


def _rotated(sample: Sample) -> Sample:
    present = [each for each in FIELD_TYPES if getattr(sample, each.name) is not None]
    annotations = {each.name: each.rotated(getattr(sample, each.name)) for each in present}
    return sample.altered(image=np.rot90(sample.image), encoded=None, **annotations)
