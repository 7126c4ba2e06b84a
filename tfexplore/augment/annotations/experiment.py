"""Runs a pipeline on test images, and scores how well an annotation stays on the test patch."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count, islice, starmap
from typing import Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from tfexplore.augment import forcing
from tfexplore.augment.annotations.feed import RESULT, Feed, Trackings
from tfexplore.augment.annotations.patch import (
    APPROXIMATE_SLACK,
    EXACT_SLACK,
    PLACES,
    Match,
    Patch,
    Regions,
    find_patch,
    patch_image,
)
from tfexplore.augment.model import Picks, Plan, PlannedStep, Port
from tfexplore.augment.step_kinds import Change, StepKind
from tfexplore.graph.tensors import Array, Tensor
from tfexplore.samples.box_formats import Size
from tfexplore.samples.sample import Sample

# The branches inside a Python callback cannot be forced, so only repetition reveals them. With this many runs, a
# mistake that occurs in half of all runs is missed less than once in a million checks.
PYTHON_RUNS = 64
_UNFORCED_RUNS = 16
_RUNS_PER_BRANCH = len(PLACES)
_MIN_MEDIAN_IOU = 0.45  # A correct box around a patch that is rotated by 45° can have an IoU as low as about 0.5.
# An isolated miss may only mean that the patch was located wrongly, so a step must miss repeatedly.
_MIN_MISSES, _MIN_MISS_SHARE = 2, 0.2
_MIN_SCORED_RUNS, _EXTRA_RUNS = 10, 64  # A small crop rarely contains the patch, so it needs more runs.
_IRREGULAR = (StepKind.PYTHON, StepKind.UNKNOWN, StepKind.JPEG_QUALITY, StepKind.SHARPNESS)

Value = TypeVar("Value")


class Run(Protocol):
    """The values of the tensors after a run. `execute/readout.py` implements this in the worker."""

    feed: Feed

    def raw(self, tensor: Tensor) -> object: ...
    def read(self, tensor: Tensor) -> Array | None: ...
    def image(self, tensor: Tensor) -> Array | None: ...
    def took(self, planned: PlannedStep) -> bool: ...
    def blocker(self, tensor: Tensor) -> tuple[str, str] | None: ...
    def stopped_by(self) -> tuple[str, str] | None: ...


class Attempt(NamedTuple):
    """The seed and the forced options of one test run."""

    seed: int
    picks: Picks


class PatchLocation(NamedTuple):
    """Where the test patch was in one run."""

    attempt: Attempt
    regions: dict[str, Regions]  # for RESULT, and for each step that ran and can move pixels
    may_be_hidden: bool


class Observation(NamedTuple, Generic[Value]):
    """One test run: the location of the patch, and what each tensor that may hold the annotation contained."""

    location: PatchLocation
    values: Mapping[Tensor, Value]


@dataclass
class Score:
    """How well one tensor matched the patch, in each run in which both could be found."""

    matches: list[tuple[PatchLocation, Match]]

    @classmethod
    def of(
        cls,
        observations: Iterable[Observation[Value]],
        step_id: str,
        tensor: Tensor,
        compare: Callable[[Value, Regions, bool], Match | None],
    ) -> "Score":
        matches = []
        for location, values in observations:
            regions = location.regions.get(step_id)
            if regions and tensor in values and (found := compare(values[tensor], regions, location.may_be_hidden)):
                matches.append((location, found))
        return cls(matches)

    @cached_property
    def misses(self) -> list[PatchLocation]:
        """The runs in which the annotation was misaligned, starting with the worst."""
        worst_first = sorted(self.matches, key=lambda pair: pair[1].iou)
        return [location for location, found in worst_first if not found.is_aligned]

    @cached_property
    def median_iou(self) -> float:
        return float(np.median([found.iou for _, found in self.matches])) if self.matches else 0.0

    @property
    def aligned_runs(self) -> int:
        return len(self.matches) - len(self.misses)

    def is_aligned(self, min_iou: float = _MIN_MEDIAN_IOU) -> bool:
        """Return whether the annotation is aligned, both in all runs and in the runs through each single step."""
        runs = Counter(step_id for location, _ in self.matches for step_id in location.regions)
        misses = Counter(step_id for location in self.misses for step_id in location.regions)
        has_bad_step = any(n >= max(_MIN_MISSES, _MIN_MISS_SHARE * runs[step_id]) for step_id, n in misses.items())
        return self.aligned_runs > len(self.misses) and self.median_iou >= min_iou and not has_bad_step


@dataclass
class Experiment:
    """The test runs for one annotation. The annotation may change `annotators` and `trackings` between runs."""

    plan: Plan
    size: Size  # of the test images
    execute: Callable[[Sample, Trackings, Attempt], Run]
    annotators: dict[str, Callable[[Patch], Array]]  # Each creates one of the test image's annotations.
    trackings: Trackings
    ends: Sequence[Tensor] = ()  # where the tested annotation leaves the pipeline
    blocker: tuple[str, str] | None = None  # the first node that stopped a run, and the reason
    _locations: dict[int, PatchLocation] = field(default_factory=dict)  # by seed

    def attempts(
        self, steps: Iterable[PlannedStep], unforced: int = _UNFORCED_RUNS, per_branch: int = _RUNS_PER_BRANCH
    ) -> list[Attempt]:
        """Return some unforced runs, and a few runs through the branch of each step, however rare that branch is."""
        paths: list[Picks] = []
        for step in steps:
            picks = self.plan.picks_leading_to(step)
            is_possible = not forcing.overrides(self.plan, forcing.resolve(self.plan, picks))
            if picks and is_possible and picks not in paths:
                paths.append(picks)
        all_picks: list[Picks] = [*({} for _ in range(unforced)), *(each for each in paths for _ in range(per_branch))]
        return list(starmap(Attempt, enumerate(all_picks)))

    def more_attempts(self, attempts: list[Attempt], scored: list[Attempt]) -> list[Attempt]:
        """Return more runs on the same test images, if too few were `scored` or the pipeline has Python callbacks."""
        if self.plan.runs_python:
            again, wanted = scored, PYTHON_RUNS - len(scored)
        else:
            again, wanted = attempts, _EXTRA_RUNS if len(scored) < _MIN_SCORED_RUNS and not self.blocker else 0
        stride = len(PLACES) * (max(seed for seed, _ in attempts) + 1)
        more = (Attempt(seed + shift, picks) for shift in count(stride, stride) for seed, picks in again)
        return list(islice(more, max(0, wanted) if again else 0))

    def sample(self, seed: int, is_blank: bool = False) -> Sample:
        patch = Patch(self.size, seed % len(PLACES), is_blank)
        values = {name: annotate(patch) for name, annotate in self.annotators.items()}
        return Sample(patch_image(patch), name="test image").altered(**values)

    def run(self, attempt: Attempt, sample: Sample) -> Run:
        return self.execute(sample, self.trackings, attempt)

    def observe(
        self,
        attempts: Iterable[Attempt],
        port: Port,
        measure: Callable[[Run, Run | None], Mapping[Tensor, Value]],
        reuse_locations: bool = False,
    ) -> list[Observation[Value]]:
        """Run each attempt, and return an observation of each run that reached the end.

        Args:
            attempts: The runs to make.
            port: The port of the annotation.
            measure: Reads the annotation from a run. It also receives the same run on a blank image, if there is one.
            reuse_locations: Whether the patch is known to be where it was in an earlier run with the same seed.
        """
        observations = []
        for attempt in attempts:
            run, blank = self.run(attempt, self.sample(attempt.seed)), None
            if blocker := run.stopped_by() or run.blocker(port.output):
                self.blocker = self.blocker or blocker
                continue
            if not (reuse_locations and attempt.seed in self._locations):
                if not self.plan.runs_python:  # A callback with its own generator would not repeat the run.
                    blank = self.run(attempt, self.sample(attempt.seed, is_blank=True))
                self._locations[attempt.seed] = self._locate(attempt, run, blank)
            observations.append(Observation(self._locations[attempt.seed], measure(run, blank)))
        return observations

    def _locate(self, attempt: Attempt, run: Run, blank: Run | None) -> PatchLocation:
        taken = [step for step in self.plan.steps if run.took(step)]
        regions, enlargement, slack = {}, 1.0, APPROXIMATE_SLACK if self._has_jitter else EXACT_SLACK

        def locate(step_id: str, tensor: Tensor, layout: str) -> None:
            if (image := channels_last(run.image(tensor), layout)) is not None:
                found = find_patch(image, channels_last(blank.image(tensor), layout) if blank else None)
                pixel = np.maximum(found.pixel, enlargement / np.maximum(found.size, 1))
                regions[step_id] = replace(found, pixel=pixel, slack_share=slack)

        for step in taken:
            slack = APPROXIMATE_SLACK if self._is_approximate(step) else slack
            if step.kind is StepKind.RESIZE:
                enlargement = max(1.0, enlargement * _scale_of(step, run))
            if step.kind.may_move_pixels:
                locate(step.id, step.tensor, step.layout)
        locate(RESULT, self.plan.image.output, self.plan.image.output_layout)
        return PatchLocation(attempt, regions, any(step.kind.may_hide_pixels for step in taken))

    @cached_property
    def _followed_streams(self) -> set[str]:
        return self.plan.streams_behind(self.ends)

    @cached_property
    def _has_jitter(self) -> bool:
        return bool(self._followed_streams - self.plan.streams_of(self.plan.steps))

    def _is_approximate(self, step: PlannedStep) -> bool:
        """Return whether the annotation may follow a step only roughly. One that ignores the step gets no allowance."""
        if step.kind.change is Change.WARP or step.kind is StepKind.CROP_AND_RESIZE:
            return not step.is_random or not self._followed_streams.isdisjoint(self.plan.streams_of([step]))
        return step.kind.change in (Change.FILTER, Change.MIX) or step.kind in _IRREGULAR


def _scale_of(resize: PlannedStep, run: Run) -> float:
    before, after = (channels_last(run.image(tensor), resize.layout) for tensor in (resize.source, resize.tensor))
    if before is None or after is None:
        return 1.0
    return float(np.max(np.divide(after.shape[:2], np.maximum(before.shape[:2], 1))))


def channels_last(image: Array | None, layout: str) -> Array | None:
    if image is None or image.ndim not in (2, 3) or image.dtype.kind not in "biuf":
        return None
    return np.moveaxis(image, 0, 2) if layout.endswith("CHW") and image.ndim == 3 else np.atleast_3d(image)
