"""Measures whether the labels after Mixup or CutMix match the real share of each image."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from tfexplore.augment.annotations.experiment import Attempt
from tfexplore.augment.annotations.feed import Feed
from tfexplore.augment.annotations.texture import texture
from tfexplore.augment.checks.evidence import ExampleRun, RunEvidence
from tfexplore.augment.checks.outputs import unchecked_output
from tfexplore.augment.execute.feeding import MIXING_BATCH
from tfexplore.augment.execute.readout import RunReadout
from tfexplore.augment.execute.runner import Runner
from tfexplore.augment.model import MixedLabels, PlannedStep
from tfexplore.augment.step_kinds import Change
from tfexplore.findings import Finding
from tfexplore.graph.tensors import Array, Tensor
from tfexplore.samples.box_formats import Size
from tfexplore.samples.sample import Sample
from tfexplore.utils.formatting import percent

_RUNS = 24  # A wrong partner shows in about a third of the runs, so it is missed less than once in 1,000 checks.
_MIN_MISSES = 2
_TOLERANCE, _TOLERANCE_PIXELS = 0.02, 2  # The edges of a pasted patch are rounded to whole pixels.
_MAX_GAIN_ERROR = 0.05  # If all the images are brightened, the mixed image must brighten by as much.

Run: TypeAlias = Callable[[Feed, Sequence[Tensor]], RunReadout]


class Shares(NamedTuple):
    """How much some of the images contribute to the first result of a batch, and how much their labels do."""

    image: float
    label: float
    step: PlannedStep


class _Response(NamedTuple):
    brightness: float
    label: Array
    step: PlannedStep


def label_finding(labels: MixedLabels, runner: Runner, size: Size) -> Finding[RunEvidence] | None:
    plan, sample = runner.plan, Sample(texture(size), name="test image")
    feed, runs = runner.feed(sample, {}, [sample] * (MIXING_BATCH - 1)), []
    paths = [plan.picks_leading_to(step) for step in plan.steps if step.kind.change is Change.MIX]
    for attempt in (Attempt(seed, picks) for picks in paths for seed in range(_RUNS)):
        run = partial(_attempt, runner, attempt)
        if shares := measure_shares(labels, feed, run, np.random.default_rng(attempt.seed)):
            runs.append((abs(shares.image - shares.label), attempt, shares))
    if not runs:
        return unchecked_output(labels.output, "its images or labels are mixed in a way that tfexplore cannot measure")
    mixed = runner.attempt(feed, *runs[0][1]).image(runs[0][2].step.tensor)
    tolerance = _TOLERANCE + _TOLERANCE_PIXELS / min(size if mixed is None else sorted(mixed.shape)[-2:])
    if (misses := sum(error > tolerance for error, _, _ in runs)) < _MIN_MISSES:
        return None
    _, attempt, worst = max(runs, key=lambda each: each[0])
    return Finding(
        "labels-adrift",
        f"After '{worst.step.title}', the labels do not match the share of each image, in {misses} of {len(runs)} test "
        f"runs. In one run, a class had {percent(abs(worst.image))} of the image but "
        f"{percent(abs(worst.label))} of the label.",
        "Mix the labels with the same partners and weights as the images. For CutMix, compute the weight from the area "
        "of the patch after it has been clipped to the image.",
        RunEvidence(misses, len(runs), ExampleRun(None, *attempt)),
        (worst.step.node,),
    )


def _attempt(runner: Runner, attempt: Attempt, feed: Feed, outputs: Sequence[Tensor]) -> RunReadout:
    return runner.attempt(feed, *attempt, only=outputs)


def measure_shares(
    labels: MixedLabels, feed: Feed, run: Run, random: np.random.Generator | None = None
) -> Shares | None:
    """Mark the first image, and with `random` also half of the others. A marked image is bright and has class 1."""
    first = run(feed, [*labels.images, *labels.labels])
    values = {t: value for t in (*labels.images, *labels.labels) if (value := first.read(t)) is not None}
    if len(values) < len(labels.images) + len(labels.labels):
        return None
    own = values[labels.images[0]]
    low, span, slots = (
        float(own.min()),
        float(own.max()) - float(own.min()) or 1.0,
        (len(labels.images), *own.shape[:-3]),
    )

    def response(marks: Array) -> _Response | None:
        tensors = {t: _images_like(values[t], low + span * mark) for t, mark in zip(labels.images, marks, strict=True)}
        tensors |= {t: _labels_like(values[t], np.array(mark)) for t, mark in zip(labels.labels, marks, strict=False)}
        result = run(replace(feed, tensors=feed.tensors | tensors), [feed.plan.image.output, labels.output.tensor])
        taken = [step for step in feed.plan.steps if step.kind.change is Change.MIX and result.took(step)]
        label, image = result.read(labels.output.tensor), result.image(taken[-1].tensor) if taken else None
        if label is None or image is None:
            return None
        is_batched = label.ndim > 0 and (len(slots) > 1 or feed.plan.is_batched)
        return _Response(float(image.mean()), np.ravel(label[0] if is_batched else label).astype(float), taken[-1])

    some = random.integers(2, size=slots) if random else np.zeros(slots, int)
    some.flat[0] = 1
    none, every, marked = response(np.zeros(slots, int)), response(np.ones(slots, int)), response(some)
    if not (none and every and marked) or abs(every.brightness - none.brightness - span) > _MAX_GAIN_ERROR * span:
        return None
    change = every.label - none.label  # Dividing by this allows for label smoothing.
    if change[column := int(change.argmax())] <= 0:
        return None
    image_share = (marked.brightness - none.brightness) / (every.brightness - none.brightness)
    return Shares(image_share, float((marked.label - none.label)[column] / change[column]), marked.step)


def _images_like(value: Array, levels: Array) -> Array:
    return np.asarray(np.zeros(value.shape) + np.asarray(levels)[..., None, None, None], value.dtype)


def _labels_like(value: Array, classes: Array) -> Array:
    """Return the classes in the form of `value`: as numbers, or as one-hot vectors."""
    own_shape = value.shape[classes.ndim :]
    if own_shape and own_shape[-1] > 1:
        return np.eye(own_shape[-1], dtype=value.dtype)[classes].reshape(*classes.shape, *own_shape)
    return np.reshape(classes, (*classes.shape, *own_shape)).astype(value.dtype)
