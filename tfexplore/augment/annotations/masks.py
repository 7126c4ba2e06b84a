"""Segmentation masks: either one map of class numbers, or one mask per object."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from PIL import Image, ImageColor

from tfexplore.augment.annotations.base import OBJECT_COLOURS, Annotation, Reading, Search, Verdict
from tfexplore.augment.annotations.experiment import Experiment, Observation, Run
from tfexplore.augment.annotations.feed import Feed, Source
from tfexplore.augment.annotations.mask_inputs import holds_classes, is_target, mask_route
from tfexplore.augment.annotations.patch import Patch, Regions, find_patch
from tfexplore.augment.checks import not_checked
from tfexplore.augment.checks.evidence import ExampleRun, RunEvidence
from tfexplore.augment.model import Plan
from tfexplore.augment.route.route import Route
from tfexplore.augment.trace import Step
from tfexplore.errors import TfExploreError
from tfexplore.findings import Finding
from tfexplore.graph import op_types
from tfexplore.graph.tensors import Array, Tensor
from tfexplore.samples.axis_order import to_layout
from tfexplore.samples.images import resized

# In an integer mask, blending the classes 0 and 1 gives no new value, so larger classes are tried first. A graph may
# scale or clip class numbers, so the first of these that reaches the output is used.
_TEST_CLASSES = (7, 255, 1)


@dataclass(frozen=True)
class _MaskRegions(Regions):
    value_count: int  # the number of distinct values where the mask differs from a blank one


@dataclass
class Masks(Annotation):
    """The route of the masks through one pipeline."""

    nodes: dict[Tensor, str]  # the tensors on the mask's route, in order, with their nodes in the user's graph
    holds_classes: bool
    example_class: float | None  # a class that occurs in the data set

    name = "masks"
    misaligned_rule = "mask-adrift"
    misaligned_remedy = (
        "Apply the same steps with the same random values to the image and the mask. Use one stateless seed for both, "
        "use two Keras layers with the same seed, or stack the image and the mask into one tensor."
    )

    @classmethod
    def find(cls, search: Search) -> Self | None:
        route = mask_route(search)
        return None if route is None or is_target(route, search) else cls.on_route(route, search)

    @classmethod
    def on_route(cls, route: Route, search: Search) -> Self:
        port, example = route.port, search.examples.get(route.entry.tensor)
        carriers = search.side_inputs.carriers(port.entry, [port.output])
        ops = [op for op in route.flow.in_order(carriers) if op.type not in op_types.SWITCHES]
        return cls(
            port,
            [port.output],
            carriers,
            nodes={op.output: op.node.name if op.node else op.name for op in ops},
            holds_classes=holds_classes(route.entry, example),
            example_class=float(example.max()) if example is not None and example.any() else None,
        )

    def feed(self, feed: Feed) -> None:
        port, plan = self.port, feed.plan
        if (is_per_object := self._is_per_object(plan)) and plan.boxes:
            size, channels = feed.image.shape[:2], None
            blank_planes = len(feed.tensors[plan.boxes.entry])
        else:
            size, channels = self.size_for(feed), port.length("C")
            blank_planes = channels or 1
        if feed.sample.masks is None:
            planes = self.default_planes(feed, size, blank_planes)
        else:
            planes = resized(np.moveaxis(feed.sample.masks, 0, 2), size, Image.Resampling.NEAREST)
            if channels == 1 and planes.shape[2] > 1:
                planes = np.where(planes.any(axis=2), planes.argmax(axis=2) % 255 + 1, 0)[..., None]
                feed.notes.append("The graph takes one mask, so the objects' masks were merged and numbered from 1.")
            feed.fitted[self.name] = np.moveaxis(planes, 2, 0).astype(port.dtype)
        if channels and planes.shape[2] != channels:
            if planes.shape[2] != 1:
                raise TfExploreError(
                    f"The graph takes {channels} masks, but the sample has {planes.shape[2]}. Pass 1 or {channels}."
                )
            planes = np.repeat(planes, channels, axis=2)
        batch = port.length("N") or feed.batch
        planes = np.moveaxis(planes, 2, 0) if is_per_object else to_layout(planes, port.layout, batch)
        feed.tensors[port.entry] = planes.astype(port.dtype)

    def size_for(self, feed: Feed) -> tuple[int, int]:
        return self.port.size_for(feed.image)

    def default_planes(self, feed: Feed, size: tuple[int, int], count: int) -> Array:
        """Return the input for a sample that has no masks."""
        return np.zeros((*size, count))

    def _is_per_object(self, plan: Plan) -> bool:
        """Return whether the masks enter as one plane per box, rather than as the channels of an image."""
        has_sides = self.port.length("H") is not None or self.port.length("C") in (1, 3)
        return bool(plan.boxes) and self.port.layout == "HWC" and not has_sides

    def read(self, run: Run, source: Source, size: tuple[int, ...] = ()) -> Reading | None:
        values = (masks for masks in map(run.image, source.candidates) if masks is not None and masks.ndim >= 2)
        if (masks := next(values, None)) is None:
            return None
        if masks.ndim == 3 and self.port.layout == "NHW" and len(masks) == run.feed.batch:
            masks = masks[0]
        if masks.ndim == 2:
            return Reading(masks[None])
        if self._is_per_object(run.feed.plan):
            return Reading(masks)
        planes = masks if self.port.layout.endswith("CHW") else np.moveaxis(masks, 2, 0)
        return Reading(planes[-len(run.feed.fitted[self.name]) :])

    @staticmethod
    def for_patch(patch: Patch, mask_class: float = 1) -> Array:
        mask = np.zeros((1, *patch.size), np.float32)
        if not patch.is_blank:
            # The mask has a diamond-shaped hole, so that any resize blends some pixels on its diagonal edges.
            top, left, bottom, right = patch.corners
            down, across = (np.abs(np.linspace(-1, 1, length)) for length in (bottom - top, right - left))
            mask[0, top:bottom, left:right] = np.where(down[:, None] + across > 0.5, mask_class, 0)
        return mask

    def test(self, experiment: Experiment) -> Verdict:
        self._choose_test_class(experiment)
        attempts = experiment.attempts(experiment.plan.geometric_steps)
        observations = experiment.observe(attempts, self.port, self._measure)
        scored = [each.location.attempt for each in observations if _value_count(each, self.port.output)]
        observations += experiment.observe(experiment.more_attempts(attempts, scored), self.port, self._measure)
        verdict = self.judge(experiment, observations, self.nodes)
        if any(finding.rule == not_checked.RULE for finding in verdict.findings):
            return verdict
        return verdict._replace(findings=[*verdict.findings, *self._interpolation_findings(experiment, observations)])

    def _choose_test_class(self, experiment: Experiment) -> None:
        if self.example_class:
            experiment.annotators[self.name] = partial(self.for_patch, mask_class=self.example_class)
        # Rounding undoes the blending of the classes 0 and 1, so a graph that rounds is tested with class 1.
        elif not any(experiment.plan.program[tensor].type in ("Round", "Rint") for tensor in self.nodes):
            for mask_class in _TEST_CLASSES:
                experiment.annotators[self.name] = partial(self.for_patch, mask_class=mask_class)
                observations = experiment.observe(experiment.attempts([], unforced=3), self.port, self._measure)
                if any(_value_count(each, self.port.output) for each in observations):
                    return

    def _measure(self, run: Run, blank: Run | None) -> dict[Tensor, _MaskRegions]:
        measured = {}
        by_value: dict[int, _MaskRegions] = {}  # Many ops only pass a value on, so each value is measured once.
        for tensor in (self.port.entry, *self.nodes):
            source, value_id = Source((tensor,)), id(run.raw(tensor))
            reading = self.read(run, source)
            if reading and reading.values.ndim == 3 and reading.values.dtype.kind in "biuf":
                if value_id not in by_value:
                    by_value[value_id] = _regions(reading.values, self.read(blank, source) if blank else None)
                measured[tensor] = by_value[value_id]
        return measured

    def _interpolation_findings(
        self, experiment: Experiment, observations: list[Observation[_MaskRegions]]
    ) -> list[Finding[RunEvidence]]:
        # A graph that runs Python is not compared with a run on an empty mask, so its padding value is counted too.
        allowed = 2 if experiment.plan.runs_python else 1
        worst = max(observations, key=lambda each: _value_count(each, self.port.output))
        count = _value_count(worst, self.port.output)
        if count <= allowed or not self.holds_classes or experiment.plan.mixes_images:
            return []
        first_node = next(node for tensor, node in self.nodes.items() if _value_count(worst, tensor) > allowed)
        message = f"The mask is interpolated: a test mask with 2 classes came out with {count + 1:,} different values."
        remedy = 'Resize and warp masks with method="nearest", or with interpolation="nearest" in Keras.'
        attempt = worst.location.attempt
        evidence = RunEvidence(example=ExampleRun(experiment.sample(attempt.seed), *attempt))
        return [Finding("mask-interpolated", message, remedy, evidence, (first_node,))]

    @staticmethod
    def draw(image: Image.Image, step: Step) -> Image.Image:
        if step.masks is None or not step.masks.size:
            return image
        classes = Image.fromarray(_class_map(step.masks)).resize(image.size, Image.Resampling.NEAREST)
        palette = np.array([ImageColor.getrgb(colour) for colour in OBJECT_COLOURS])
        numbers, pixels = np.asarray(classes).astype(int), np.asarray(image)
        tinted = (pixels + palette[(numbers - 1) % len(palette)]) // 2
        return Image.fromarray(np.where(numbers[..., None] > 0, tinted, pixels).astype(np.uint8))

    @staticmethod
    def legend(step: Step) -> list[tuple[str, str]]:
        if step.masks is None or not step.masks.size:
            return []
        numbers = np.flatnonzero(np.bincount(_class_map(step.masks).ravel())[1:]) + 1
        name = "mask value" if len(step.masks) == 1 else "mask"
        return [(f"{name} {n}", OBJECT_COLOURS[(n - 1) % len(OBJECT_COLOURS)]) for n in numbers.tolist()]

    @staticmethod
    def rotated(values: Array) -> Array:
        return np.rot90(values, axes=(1, 2))

    @staticmethod
    def subsampled(values: Array, stride: int) -> Array:
        return values[:, ::stride, ::stride]


def _regions(masks: Array, blank: Reading | None) -> _MaskRegions:
    if blank and blank.values.shape == masks.shape:
        background = blank.values
    else:
        background = np.full_like(masks, np.median(masks) if masks.size else 0)
    found = find_patch(np.moveaxis(masks, 0, 2), np.moveaxis(background, 0, 2))
    return _MaskRegions(**vars(found), value_count=len(np.unique(masks[masks != background].astype(float).round(4))))


def _value_count(observation: Observation[_MaskRegions], tensor: Tensor) -> int:
    return observation.values[tensor].value_count if tensor in observation.values else 0


def _class_map(masks: Array) -> Array:
    """Merge the masks into one map of class numbers, in which 0 is the background."""
    if len(masks) == 1:
        largest = masks.max()
        return np.asarray(np.rint(masks[0] / largest if 0 < largest < 1 else masks[0]).clip(0, 255), np.uint8)
    return np.where(masks.max(axis=0) > 0, masks.argmax(axis=0) % 255 + 1, 0).astype(np.uint8)
