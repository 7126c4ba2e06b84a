"""A graph does not say how it writes boxes. We send a marker's box in each format, and see in which it follows."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from tfexplore.augment.examination import Drift, Gap
from tfexplore.augment.execute.marker_runs import Attempt, MarkerRuns, Score, Sighting
from tfexplore.augment.execute.markers import match
from tfexplore.augment.execute.tracking import RESULT, BoxSource, Tracking
from tfexplore.augment.model import BoxPlan, PlannedStep, Port
from tfexplore.graph.tensors import Array, Tensor
from tfexplore.graph.wiring import reach
from tfexplore.runtime.tensorflow.interpreter import Blocked
from tfexplore.samples.box_formats import FORMATS, USUAL, BoxFormat

_FIRST_LOOK = 6  # runs, after which a format that is clearly wrong is dropped
_CLEAR_OVERLAP = 0.85  # no other format need be tried
_CONVERTED_OVERLAP = 0.6  # a change of format must earn more belief, since it may hide a fault


class BoxVerdict(NamedTuple):
    tracking: Tracking
    drift: Drift | None = None
    gap: Gap | None = None


class _Observation(NamedTuple):
    sighting: Sighting
    rows: dict[Tensor, Array]  # of each tensor that held the boxes


class _Reading(NamedTuple):
    """One way to read the boxes, and how well it does."""

    tensor: Tensor
    box_format: BoxFormat
    score: Score
    fits: bool


class _FormatTrial(NamedTuple):
    box_format: BoxFormat
    observations: list[_Observation]
    result: _Reading


class BoxTrial:
    def __init__(self, runs: MarkerRuns, port: Port, box_plan: BoxPlan) -> None:
        self.runs, self.plan, self.port, self.box_plan = runs, runs.plan, port, box_plan
        self.attempts = runs.attempts(runs.moving)
        self.tensors = {*box_plan.ends, *(tensor for step in runs.moving for tensor in step.boxes)}
        behind_image = self.plan.program.wiring.upstream([self.plan.image.output.node])
        readers = {op.name for op, _ in self.plan.program.readers_of(port.entry)}
        self.is_image_alike = not self.plan.runs_python and behind_image.isdisjoint(readers)  # in every format
        self.sightings: dict[int, Sighting] = {}
        self.blocker: Blocked | None = None

    def verdict(self) -> BoxVerdict:
        best = self._best_of(self.box_plan.formats)
        if best is None or not best.result.score.matches:
            return self._untried()
        may_be_hasty = self.plan.runs_python or len(best.observations) < len(self.attempts)
        if may_be_hasty and not best.result.fits and not self.box_plan.is_guess:
            best = self._tried(best.box_format, is_thorough=True) or best
        if best.result.fits:
            return BoxVerdict(self._tracking(self._told_from_its_twin(best))[0])
        if self.box_plan.is_guess:
            return BoxVerdict(Tracking())
        tracking, culprit = self._tracking(best)
        if culprit is None and best.result.score.follows < 3:
            reason = "the boxes follow the image, but end in a format that is none of the usual ones"
            tracking.box_notes = ["The graph turns the boxes into another format, so they are not given at its end."]
            return BoxVerdict(
                tracking, gap=Gap(best.result.tensor.node, reason, "End the pipeline earlier, with output=.")
            )
        drift = self.runs.drift(culprit, best.result.tensor.node, best.result.score)
        other = self._best_of(each for each in FORMATS if each not in self.box_plan.formats)
        if other and other.result.fits and other.box_format.in_pixels == best.box_format.in_pixels:
            drift = drift._replace(formats=(str(best.box_format), str(other.box_format)))
        return BoxVerdict(tracking, drift)

    def _untried(self) -> BoxVerdict:
        """Unless the format was given, the boxes go in as they are, and are not read."""
        if self.box_plan.is_guess:
            return BoxVerdict(Tracking())
        box_format, fits = self.box_plan.formats[0], self.box_plan.is_format_given
        places = {step.id: step.boxes if fits else () for step in self.runs.moving} | {
            RESULT: tuple(self.box_plan.ends)
        }
        tracking = Tracking(box_format, {key: BoxSource(tensors, box_format, fits) for key, tensors in places.items()})
        if not fits:
            tracking.box_notes = ["The boxes' format could not be found by trial. To follow them, give box_format=."]
        reason = self.blocker.reason if self.blocker else "no run kept both the marker and its box"
        node = self.blocker.node if self.blocker else self.port.entry.node
        return BoxVerdict(tracking, gap=Gap(node, f"the boxes could not be followed: {reason}", _TRY_LIVE))

    def _best_of(self, formats: Iterable[BoxFormat]) -> _FormatTrial | None:
        trials = []
        for box_format in formats:
            if trial := self._tried(box_format):
                trials.append(trial)
                if trial.result.fits and trial.result.score.overlap >= _CLEAR_OVERLAP:
                    break
        return max(trials, key=lambda trial: _merit(trial.result, trial.box_format), default=None)

    def _told_from_its_twin(self, trial: _FormatTrial) -> _FormatTrial:
        """A shift moves a corner as it moves a centre. Only clipping shows which the graph means."""
        twin = trial.box_format._replace(order="center_xywh")
        if trial.box_format.order != "xywh" or twin not in self.box_plan.formats:
            return trial
        rival = self._tried(twin)
        is_better = rival and rival.result.fits and self._share_kept(rival) > self._share_kept(trial) + 0.1
        return rival if rival and is_better else trial

    def _share_kept(self, trial: _FormatTrial) -> float:
        """Of a box around the whole image."""
        attempt, result = trial.observations[0].sighting.attempt, trial.result
        whole = replace(self.runs.sample(attempt), boxes=np.array([[0, 0, 1, 1]], np.float32))
        rows = self.runs.run(attempt, whole, trial.box_format).box_rows(result.tensor)
        if rows is None or not len(rows) or (patches := trial.observations[0].sighting.patches.get(RESULT)) is None:
            return 0.0
        box = result.box_format.read(rows, patches.size)[0].clip(0, 1)
        return float(np.prod(box[2:] - box[:2]))

    def _tried(self, box_format: BoxFormat, is_thorough: bool = False) -> _FormatTrial | None:
        observations = self._observed(self.attempts[:_FIRST_LOOK], box_format)
        result = self._result(observations, box_format)
        is_hopeless = result is not None and len(result.score.strays) > _FIRST_LOOK / 2
        if is_thorough or (not is_hopeless and (observations or not self.plan.runs_python)):
            observations += self._observed(self.attempts[_FIRST_LOOK:], box_format)
            result = self._result(observations, box_format)
        if result and (result.fits or is_thorough):
            telling = [sighting.attempt for sighting, _ in result.score.matches]
            if repeated := self._observed(self.runs.repeats(telling), box_format):
                observations += repeated
                result = self._result(observations, box_format)
        return _FormatTrial(box_format, observations, result) if result else None

    def _observed(self, attempts: list[Attempt], box_format: BoxFormat) -> list[_Observation]:
        observations = []
        for attempt in attempts:
            run = self.runs.run(attempt, self.runs.sample(attempt), box_format)
            if blocker := run.stopped_by() or run.blocker(self.port.output):
                self.blocker = self.blocker or blocker
                continue
            if not (self.is_image_alike and attempt.seed in self.sightings):
                self.sightings[attempt.seed] = self.runs.sighting(
                    attempt, run, self.runs.blank_run(attempt, box_format)
                )
            rows = {tensor: found for tensor in self.tensors if (found := run.box_rows(tensor)) is not None}
            observations.append(_Observation(self.sightings[attempt.seed], rows))
        return observations

    def _result(self, observations: list[_Observation], entry_format: BoxFormat) -> _Reading | None:
        """The best reading of the last tensors that hold the boxes."""
        holding = [end for end in self.box_plan.ends if observations and all(end in each.rows for each in observations)]
        sources = self.box_plan.sources
        earlier = reach((t for end in holding for t in sources.get(end.node, ())), lambda t: sources.get(t.node, ()))
        readings = []
        for tensor, box_format in product([end for end in holding if end not in earlier], _starting_with(entry_format)):
            readings.append(_reading(observations, RESULT, tensor, box_format, entry_format))
            if readings[-1].fits and readings[-1].score.overlap >= _CLEAR_OVERLAP:
                break
        return max(readings, key=lambda reading: _merit(reading, entry_format), default=None)

    def _tracking(self, trial: _FormatTrial) -> tuple[Tracking, PlannedStep | None]:
        """Where each step's boxes are, and the first step that has none."""
        entry_format, result, is_given = trial.box_format, trial.result, self.box_plan.is_format_given
        tracking, culprit, last_format = Tracking(entry_format), None, entry_format
        for step in self.runs.moving:
            seen = [each for each in trial.observations if step.id in each.sighting.patches]
            live = tuple(tensor for tensor in step.boxes if all(tensor in each.rows for each in seen))
            if not seen and not is_given:  # no run got through it, so nothing tells where its boxes are
                tracking.boxes[step.id] = BoxSource((), last_format, False)
            elif not any(len(each.sighting.patches[step.id].boxes) for each in seen):  # no run showed the marker there
                tracking.boxes[step.id] = BoxSource(live, last_format, result.fits or is_given)
            elif found := _first_fit(seen, step.id, live, last_format):
                tracking.boxes[step.id], last_format = (
                    BoxSource((found.tensor,), found.box_format, True),
                    found.box_format,
                )
            else:
                tracking.boxes[step.id] = BoxSource(live[:1], last_format, is_given and not result.fits)
                culprit = culprit or step
        end_format = result.box_format if result.fits else last_format
        tracking.boxes[RESULT] = BoxSource((result.tensor,), end_format, result.fits or is_given)
        tracking.box_notes = _notes(entry_format, result, is_given)
        return tracking, culprit


_TRY_LIVE = "Pass the live data set or function, or name the boxes and their format with boxes= and box_format=."


def _starting_with(first: BoxFormat) -> list[BoxFormat]:
    return [first, *(each for each in FORMATS if each != first)]


def _reading(
    observations: list[_Observation], key: str, tensor: Tensor, box_format: BoxFormat, last_format: BoxFormat
) -> _Reading:
    matches = []
    for sighting, rows in observations:
        patches = sighting.patches.get(key)
        if patches and (found := match(box_format.read(rows[tensor], patches.size), patches, sighting.may_be_hidden)):
            matches.append((sighting, found))
    score = Score(matches)
    return _Reading(
        tensor, box_format, score, score.fits() if box_format == last_format else score.fits(_CONVERTED_OVERLAP)
    )


def _first_fit(
    seen: list[_Observation], key: str, tensors: Iterable[Tensor], last_format: BoxFormat
) -> _Reading | None:
    for box_format, tensor in product(_starting_with(last_format), tensors):
        is_promising = _reading(seen[:3], key, tensor, box_format, last_format).score.follows or not seen[3:]
        if is_promising and (reading := _reading(seen, key, tensor, box_format, last_format)).fits:
            return reading
    return None


def _merit(reading: _Reading, entry_format: BoxFormat) -> tuple[bool, bool, bool, float]:
    """Rounded, so that of formats that do equally well the first wins.

    Where none fits, the right one is still exact in the runs that skip the faulty step.
    """
    exact = sum(found.overlap >= _CLEAR_OVERLAP for _, found in reading.score.matches)
    is_often_exact = reading.fits or 4 * exact >= max(1, len(reading.score.matches))
    return (
        reading.fits,
        is_often_exact,
        reading.fits or reading.box_format == entry_format,
        round(reading.score.overlap, 2),
    )


def _notes(entry_format: BoxFormat, result: _Reading, is_given: bool) -> list[str]:
    if not result.fits:
        drawn = (
            f"They are read as {entry_format}."
            if is_given
            else "They are left out from where they part, unless you give box_format=."
        )
        return [f"In no format do the boxes follow the image. {drawn}"]
    if result.box_format != entry_format:
        return [f"By trial, the graph takes boxes as {entry_format} and gives {result.box_format}. They are converted."]
    return (
        [] if entry_format == USUAL else [f"The graph keeps boxes as {entry_format}, so they are converted both ways."]
    )
