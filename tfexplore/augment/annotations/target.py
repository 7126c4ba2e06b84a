"""A second image that the model should produce from the first, as in pix2pix and super-resolution."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from PIL import Image

from tfexplore.augment.annotations.base import Search, Verdict
from tfexplore.augment.annotations.experiment import Attempt, Experiment, Run, channels_last
from tfexplore.augment.annotations.feed import RESULT, Feed, Source, Tracking
from tfexplore.augment.annotations.mask_inputs import is_target, mask_route
from tfexplore.augment.annotations.masks import Masks
from tfexplore.augment.annotations.texture import are_aligned, is_often_misaligned, texture
from tfexplore.augment.checks.evidence import ExampleRun
from tfexplore.augment.checks.outputs import misaligned_target
from tfexplore.augment.model import PlannedStep
from tfexplore.augment.route.route import Route
from tfexplore.graph import op_types
from tfexplore.graph.tensors import Array
from tfexplore.samples.images import resized
from tfexplore.samples.sample import Sample

_USUAL_SCALES = (1, 2, 3, 4, 8)
_SCREENING_RUNS = 4


@dataclass
class Target(Masks):
    """A run takes the target as `masks=`. Without that, the target is the image itself, at the target's scale."""

    scales: list[float] = field(default_factory=list)  # its possible sizes relative to the image; the first is used

    misaligned_rule = "target-adrift"
    noun = "target images"

    @classmethod
    def find(cls, search: Search) -> Self | None:
        if (route := mask_route(search)) is None or not is_target(route, search):
            return None
        target, image = cls.on_route(route, search), search.side_inputs.route
        if route.port.length("H"):
            target.scales = [1]  # The graph fixes the target's size, so the scale has no effect.
        else:
            own, others = _factors(route, image), _factors(image, route)
            target.scales = list(dict.fromkeys([*own, *(1 / each for each in others), *_USUAL_SCALES, 1 / 2, 1 / 4]))
        return target

    def size_for(self, feed: Feed) -> tuple[int, int]:
        height, width = (round(side * self.scales[0]) for side in feed.image.shape[:2])
        return self.port.length("H") or height, self.port.length("W") or width

    def default_planes(self, feed: Feed, size: tuple[int, int], count: int) -> Array:
        pixels = resized(feed.image, size, Image.Resampling.BILINEAR)
        return np.asarray(pixels * (255 / feed.white) if "int" in self.port.dtype and feed.white < 255 else pixels)

    def test(self, experiment: Experiment) -> Verdict:
        plan, sample = experiment.plan, Sample(texture(experiment.size), name="test image")
        sources = {step.id: Source(step.annotations[self.name]) for step in plan.geometric_steps}
        tracking = Tracking(sources | {RESULT: Source((self.port.output,))})
        attempts = experiment.attempts(plan.geometric_steps)
        self._choose_scale(experiment, sample, attempts[:_SCREENING_RUNS])
        runs = list(self._compare(experiment, sample, attempts))
        if not runs:
            return Verdict(tracking, [self.unchecked(experiment)])
        outcomes = [is_aligned for _, _, is_aligned in runs]
        if not is_often_misaligned(outcomes):
            return Verdict(tracking)
        attempt, run, _ = next(each for each in runs if not each[2])
        step = next((step for step in plan.geometric_steps if run.took(step) and not self._follows(step, run)), None)
        node = step.node if step else self.nodes.get(self.port.output, self.port.output.node)
        return Verdict(tracking, [misaligned_target(outcomes, ExampleRun(sample, *attempt), step, node)])

    def _choose_scale(self, experiment: Experiment, sample: Sample, attempts: list[Attempt]) -> None:
        """Keep the scale at which the target is aligned most often, because a graph does not record it."""
        candidates, counts = self.scales, {}
        for scale in candidates if candidates[1:] else ():
            self.scales = [scale]
            outcomes = [is_aligned for _, _, is_aligned in self._compare(experiment, sample, attempts)]
            counts[scale] = sum(outcomes), len(outcomes)
            if sum(outcomes) == len(attempts):
                break
        self.scales = [max(counts, key=counts.__getitem__, default=candidates[0])]

    def _compare(
        self, experiment: Experiment, sample: Sample, attempts: list[Attempt]
    ) -> Iterator[tuple[Attempt, Run, bool]]:
        image = experiment.plan.image
        for attempt in attempts:
            run = experiment.run(attempt, sample)
            experiment.blocker = experiment.blocker or run.stopped_by() or run.blocker(self.port.output)
            results = (channels_last(run.image(port.output), port.output_layout) for port in (image, self.port))
            if (is_aligned := are_aligned(*results)) is not None:
                yield attempt, run, is_aligned

    def _follows(self, step: PlannedStep, run: Run) -> bool:
        image = channels_last(run.image(step.tensor), step.layout)
        return any(are_aligned(image, channels_last(run.image(t), step.layout)) for t in step.annotations[self.name])


def _factors(route: Route, other: Route) -> list[float]:
    """Return the small whole numbers by which one route's crop offsets are larger than the other's."""
    own, others = (set(each.ops_behind([t for op in each.ops for t in each.settings(op)])) for each in (route, other))
    products = [op for op in own - others if op.type == "Mul"] + [
        op for op in others - own if op.type in op_types.DIVISIONS
    ]
    numbers = {route.constants.number(tensor) for op in products for tensor in op.inputs}
    return [scale for scale in _USUAL_SCALES[1:] if scale in numbers]
