"""Runs of a pipeline on marker pictures, and how well something follows the marker over them."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count, islice, starmap
from typing import NamedTuple

import numpy as np

from tfexplore.augment import forcing
from tfexplore.augment.examination import Drift, Proof
from tfexplore.augment.execute.fitting import declared
from tfexplore.augment.execute.markers import PLACES, Match, Patches, find_patches, marker_sample
from tfexplore.augment.execute.readout import RunReadout
from tfexplore.augment.execute.runner import Runner
from tfexplore.augment.execute.tracking import RESULT, Tracking
from tfexplore.augment.model import Picks, PlannedStep
from tfexplore.graph.tensors import Array
from tfexplore.samples.box_formats import BoxFormat, Size
from tfexplore.samples.sample import Sample

_SIZES = [(240, 320), (480, 640), (1200, 1600)]  # a larger one is tried where a crop does not fit
_FREE_RUNS = 16
_RUNS_A_BRANCH = 4
_PYTHON_RUNS = 64  # a fault in every other run is then missed in under one trial in a million


class Attempt(NamedTuple):
    seed: int
    picks: Picks


class Sighting(NamedTuple):
    """Where the marker was in one run."""

    attempt: Attempt
    patches: dict[str, Patches]  # after each step that was taken and may have moved it, and in the result
    may_be_hidden: bool


@dataclass
class Score:
    matches: list[tuple[Sighting, Match]]

    @cached_property
    def strays(self) -> list[Sighting]:
        """The worst first."""
        return [
            sighting for sighting, found in sorted(self.matches, key=lambda pair: pair[1].overlap) if not found.follows
        ]

    @cached_property
    def overlap(self) -> float:
        return float(np.median([found.overlap for _, found in self.matches])) if self.matches else 0.0

    @property
    def follows(self) -> int:
        return len(self.matches) - len(self.strays)

    def is_adrift(self) -> bool:
        """Over all runs, or over those that took some one step. One stray may be a patch that was misread."""
        taken = Counter(key for sighting, _ in self.matches for key in sighting.patches)
        strayed = Counter(key for sighting in self.strays for key in sighting.patches)
        return any(count >= max(2, 0.2 * taken[key]) for key, count in strayed.items())

    def fits(self, least_overlap: float = 0.45) -> bool:
        return self.follows > len(self.strays) and self.overlap >= least_overlap and not self.is_adrift()


class MarkerRuns:
    def __init__(self, runner: Runner, size: Size | None = None) -> None:
        self.runner, self.plan, self._given_size = runner, runner.plan, size
        self.moving = [step for step in self.plan.steps if step.kind.may_move_pixels]

    @cached_property
    def size(self) -> Size:
        if self._given_size:
            return self._given_size
        port = self.plan.image
        sizes = list(
            dict.fromkeys((declared(port, "H") or rows, declared(port, "W") or columns) for rows, columns in _SIZES)
        )
        failures = {}
        for size in sizes if sizes[1:] else ():
            feed = self.runner.feed(replace(marker_sample(size, 0), boxes=None), Tracking())
            failures[size] = sum(bool(self.runner.attempt(feed, seed, {}).stopped_by()) for seed in range(4))
            if not failures[size]:
                break
        return min(failures, key=failures.__getitem__, default=sizes[0])

    def attempts(
        self, steps: Iterable[PlannedStep], free: int = _FREE_RUNS, each: int = _RUNS_A_BRANCH
    ) -> list[Attempt]:
        """Free runs, and a few through the branch of each of these steps, however rare."""
        paths: list[Picks] = []
        for step in steps:
            picks = self.plan.picks_leading_to(step)
            is_possible = not forcing.overrides(self.plan, forcing.resolve(self.plan, picks))
            if picks and is_possible and picks not in paths:
                paths.append(picks)
        all_picks: list[Picks] = [*({} for _ in range(free)), *(picks for picks in paths for _ in range(each))]
        return list(starmap(Attempt, enumerate(all_picks)))

    def repeats(self, attempts: list[Attempt]) -> list[Attempt]:
        """More runs on the same pictures, where Python may take branches of its own, which cannot be forced."""
        if not self.plan.runs_python or not attempts:
            return []
        stride = len(PLACES) * (attempts[-1].seed + 1)
        again = (Attempt(seed + shift, picks) for shift in count(stride, stride) for seed, picks in attempts)
        return list(islice(again, max(0, _PYTHON_RUNS - len(attempts))))

    def sample(self, attempt: Attempt, mask_class: float = 1, is_blank: bool = False) -> Sample:
        sample = marker_sample(self.size, attempt.seed % len(PLACES), mask_class, is_blank)
        return replace(
            sample, boxes=sample.boxes if self.plan.boxes else None, masks=sample.masks if self.plan.masks else None
        )

    def run(self, attempt: Attempt, sample: Sample, box_format: BoxFormat) -> RunReadout:
        feed = self.runner.feed(sample, Tracking(box_format))
        return self.runner.attempt(feed, *attempt)

    def blank_run(self, attempt: Attempt, box_format: BoxFormat) -> RunReadout | None:
        """None where Python may draw on its own, so that two runs need not be alike."""
        return None if self.plan.runs_python else self.run(attempt, self.sample(attempt, is_blank=True), box_format)

    def sighting(self, attempt: Attempt, marked: RunReadout, blank: RunReadout | None) -> Sighting:
        places = {step.id: (step.tensor, step.layout) for step in self.moving if marked.took(step)}
        places[RESULT] = self.plan.image.output, self.plan.image.output_layout
        patches = {}
        for key, (tensor, layout) in places.items():
            if (image := _channels_last(marked.image(tensor), layout)) is not None:
                patches[key] = find_patches(image, _channels_last(blank.image(tensor), layout) if blank else None)
        return Sighting(
            attempt, patches, any(step.kind.may_hide_pixels and marked.took(step) for step in self.plan.steps)
        )

    def drift(self, step: PlannedStep | None, node: str, score: Score, mask_class: float = 1) -> Drift:
        """At a step; or at `node`, after the last."""
        shown = [each for each in score.strays if step and step.id in each.patches] or score.strays
        attempt = (shown[0] if shown else score.matches[0][0]).attempt
        proof = Proof(self.sample(attempt, mask_class), *attempt)
        return Drift(
            step.node if step else node, step.title if step else "", len(score.strays), len(score.matches), proof
        )


def _channels_last(image: Array | None, layout: str) -> Array | None:
    if image is None or image.ndim not in (2, 3) or image.dtype.kind not in "biuf":
        return None
    return np.moveaxis(image, 0, 2) if layout.endswith("CHW") and image.ndim == 3 else np.atleast_3d(image)
