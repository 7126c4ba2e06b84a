"""Checks whether two outputs that are made from one image stay aligned, unless they are meant to differ."""

from collections.abc import Callable

import numpy as np

from tfexplore.augment.annotations.experiment import Attempt, Experiment, channels_last
from tfexplore.augment.annotations.texture import are_aligned, is_often_misaligned, texture
from tfexplore.augment.checks.evidence import ExampleRun, RunEvidence
from tfexplore.augment.checks.outputs import misaligned_target, unchecked_output
from tfexplore.augment.execute.runner import Runner
from tfexplore.augment.model import SecondImage
from tfexplore.findings import Finding
from tfexplore.graph.tensors import Array
from tfexplore.samples.box_formats import Size
from tfexplore.samples.sample import Sample

_Results = Callable[[Array, Attempt], list[Array | None]]
_MAX_RESPONSE = 0.01  # An output that changes by less than this share of the other's change ignores that half.


def second_image_finding(second: SecondImage, runner: Runner, experiment: Experiment) -> Finding[RunEvidence] | None:
    plan, size = runner.plan, experiment.size
    layouts = {plan.image.output: plan.image.output_layout, second.output.tensor: second.layout}

    def results(image: Array, attempt: Attempt) -> list[Array | None]:
        run = runner.attempt(runner.feed(Sample(image), {}), *attempt, only=list(layouts))
        return [channels_last(run.image(tensor), layout) for tensor, layout in layouts.items()]

    axis = next((axis for axis in (1, 0) if _are_halves(results, size, axis)), None)
    image = texture(size) if axis is None else _twice(size, axis)
    pairs = [(attempt, results(image, attempt)) for attempt in experiment.attempts(plan.geometric_steps)]
    runs = [(attempt, is_aligned) for attempt, pair in pairs if (is_aligned := are_aligned(*pair)) is not None]
    if not runs:
        return unchecked_output(second.output, "it is made from the image, but could not be compared with it")
    if not is_often_misaligned(outcomes := [is_aligned for _, is_aligned in runs]):
        return None
    has_other_scale = len({each.shape[:2] for each in pairs[0][1] if each is not None}) > 1
    if axis is None and second.is_independent and not (has_other_scale and second.is_target):
        return None  # These are two views for contrastive learning.
    if axis is None and not second.is_target:
        return unchecked_output(second.output, "it is a copy of the image that may be meant to differ")
    example = ExampleRun(Sample(image, name="test image"), *runs[outcomes.index(False)][0])
    return misaligned_target(outcomes, example, None, second.output.tensor.node)


def _twice(size: Size, axis: int) -> Array:
    """Return an image whose two halves are the same, as the input and target in a pix2pix file are."""
    return texture(size).take(np.arange(size[axis]) % (size[axis] // 2), axis)


def _are_halves(results: _Results, size: Size, axis: int) -> bool:
    """Return whether the outputs come from different halves of the image, in every one of a few runs."""
    changed = texture(size).copy()
    np.moveaxis(changed, axis, 0)[: size[axis] // 2] ^= 0xFF
    responders = set()
    for attempt in (Attempt(seed, {}) for seed in range(6)):
        pairs = zip(results(texture(size), attempt), results(changed, attempt), strict=True)
        changes = [np.abs(a.astype(float) - b).mean() for a, b in pairs if a is not None and b is not None]
        if len(changes) < 2 or min(changes) >= _MAX_RESPONSE * max(changes):
            return False
        responders.add(int(np.argmax(changes)))
    return len(responders) == 1
