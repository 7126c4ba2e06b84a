"""Sends a marker's mask through the pipeline, to see whether it follows the marker and keeps its values."""

from typing import NamedTuple

import numpy as np

from tfexplore.augment.examination import Drift, Gap, NewValues, Proof
from tfexplore.augment.execute.marker_runs import Attempt, MarkerRuns, Score, Sighting
from tfexplore.augment.execute.markers import Patches, find_patches, match
from tfexplore.augment.execute.tracking import RESULT
from tfexplore.augment.model import MaskPlan, PlannedStep, Port
from tfexplore.graph.tensors import Tensor
from tfexplore.runtime.tensorflow.interpreter import Blocked
from tfexplore.samples.box_formats import BoxFormat

_LIKELY_CLASSES = (7, 255, 1)  # far enough from 0 for values to fall between; but a graph may scale or clip them


class MaskVerdict(NamedTuple):
    sources: dict[str, tuple[Tensor, ...]]  # by step
    drift: Drift | None = None
    new_values: NewValues | None = None
    gap: Gap | None = None


class _Observation(NamedTuple):
    sighting: Sighting
    patches: dict[Tensor, Patches]  # in each tensor that held the mask
    gained: dict[Tensor, int]  # how many values each has that a blank mask does not get


class MaskTrial:
    def __init__(self, runs: MarkerRuns, port: Port, mask_plan: MaskPlan, box_format: BoxFormat) -> None:
        self.runs, self.plan, self.port, self.mask_plan, self.box_format = runs, runs.plan, port, mask_plan, box_format
        self.blocker: Blocked | None = None

    def verdict(self) -> MaskVerdict:
        attempts, mask_class = self.runs.attempts(self.runs.moving), self._visible_class()
        attempts += self.runs.repeats(attempts)
        observations = [found for attempt in attempts if (found := self._observed(attempt, mask_class))]
        result = _score(observations, RESULT, self.port.output)
        sources, culprit = self._sources(observations)
        if not result.matches:
            reason = self.blocker.reason if self.blocker else "no run kept both the marker and its mask"
            node = self.blocker.node if self.blocker else self.port.entry.node
            return MaskVerdict(
                sources, gap=Gap(node, f"the mask could not be followed: {reason}", "Pass the live data set.")
            )
        last_node = self.mask_plan.nodes.get(self.port.output, self.port.output.node)
        drift = None if result.fits() else self.runs.drift(culprit, last_node, result, mask_class)
        return MaskVerdict(sources, drift, self._new_values(observations, mask_class))

    def _visible_class(self) -> float:
        if self.mask_plan.example_class:
            return self.mask_plan.example_class
        if any(self.plan.program[tensor].type in ("Round", "Rint") for tensor in self.mask_plan.nodes):
            return 1  # rounding mends a mask of two classes, and those are what it is used on
        for mask_class in _LIKELY_CLASSES:
            observations = (self._observed(attempt, mask_class) for attempt in self.runs.attempts([], free=3))
            if any(each and each.gained.get(self.port.output) for each in observations):
                return mask_class
        return 1

    def _observed(self, attempt: Attempt, mask_class: float) -> _Observation | None:
        run = self.runs.run(attempt, self.runs.sample(attempt, mask_class), self.box_format)
        if blocker := run.stopped_by() or run.blocker(self.port.output):
            self.blocker = self.blocker or blocker
            return None
        blank = self.runs.blank_run(attempt, self.box_format)
        observation = _Observation(self.runs.sighting(attempt, run, blank), {}, {})
        first_holder: dict[int, Tensor] = {}  # many ops only pass a value along
        for tensor in (self.port.entry, *self.mask_plan.nodes):
            if (masks := run.masks([tensor])) is None or masks.ndim != 3 or masks.dtype.kind not in "biuf":
                continue
            if (same := first_holder.setdefault(id(run.raw(tensor)), tensor)) != tensor:
                observation.patches[tensor], observation.gained[tensor] = (
                    observation.patches[same],
                    observation.gained[same],
                )
                continue
            empty = blank.masks([tensor]) if blank else None
            if empty is None or empty.shape != masks.shape:
                empty = np.full_like(masks, np.median(masks) if masks.size else 0)
            observation.patches[tensor] = find_patches(np.moveaxis(masks, 0, 2), np.moveaxis(empty, 0, 2))
            observation.gained[tensor] = len(np.unique(masks[masks != empty].astype(float).round(4)))
        return observation

    def _sources(self, observations: list[_Observation]) -> tuple[dict[str, tuple[Tensor, ...]], PlannedStep | None]:
        """Where each step's mask is, and the first step that has none. For such a step, the latest is shown."""
        sources: dict[str, tuple[Tensor, ...]] = {}
        culprit = None
        for step in self.runs.moving:
            seen = [each for each in observations if step.id in each.sighting.patches]
            live = [tensor for tensor in step.masks if all(tensor in each.patches for each in seen)]
            scores = {tensor: _score(seen, step.id, tensor) for tensor in live}
            fitting = [tensor for tensor in live if scores[tensor].fits()]
            if fitting:
                sources[step.id] = (max(fitting, key=lambda tensor: _has_size_of(seen[0], step.id, tensor)),)
            else:
                sources[step.id] = step.masks
                if culprit is None and any(score.matches for score in scores.values()):
                    culprit = step
        return sources, culprit

    def _new_values(self, observations: list[_Observation], mask_class: float) -> NewValues | None:
        allowed = 2 if self.plan.runs_python else 1  # with no blank run, a fill value counts too
        worst = max(observations, key=lambda each: each.gained.get(self.port.output, 0))
        gained = worst.gained.get(self.port.output, 0)
        if gained <= allowed or not self.mask_plan.holds_classes or self.plan.mixes_images:
            return None
        first = next(tensor for tensor in self.mask_plan.nodes if worst.gained.get(tensor, 0) > allowed)
        attempt = worst.sighting.attempt
        return NewValues(
            self.mask_plan.nodes[first], gained + 1, Proof(self.runs.sample(attempt, mask_class), *attempt)
        )


def _score(observations: list[_Observation], key: str, tensor: Tensor) -> Score:
    matches = []
    for sighting, patches, _ in observations:
        if key in sighting.patches and tensor in patches:
            marker, mask = sighting.patches[key], patches[tensor]
            coarser = marker._replace(pixel=np.maximum(marker.pixel, mask.pixel))
            if found := match(mask.boxes, coarser, sighting.may_be_hidden):
                matches.append((sighting, found))
    return Score(matches)


def _has_size_of(observation: _Observation, key: str, tensor: Tensor) -> bool:
    return observation.patches[tensor].size == observation.sighting.patches[key].size
