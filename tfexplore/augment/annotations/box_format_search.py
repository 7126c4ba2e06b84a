"""Finds the format of a pipeline's boxes, which a graph does not record.

The box of the test patch is fed in each format. In the correct format, the box stays on the patch.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple, TypeAlias

import numpy as np

from tfexplore.augment.annotations.base import Annotation, Verdict
from tfexplore.augment.annotations.box_inputs import BoxForm
from tfexplore.augment.annotations.experiment import Attempt, Experiment, Observation, Run, Score
from tfexplore.augment.annotations.feed import RESULT, Source, Tracking
from tfexplore.augment.annotations.patch import Match, Regions, match
from tfexplore.augment.checks import not_checked
from tfexplore.augment.model import PlannedStep
from tfexplore.graph.tensors import Array, Tensor
from tfexplore.graph.wiring import reach
from tfexplore.samples.box_formats import DEFAULT_FORMAT, FORMATS, BoxFormat

_SCREENING_RUNS = 6  # To save time, an input format that misses in most of these first runs is dropped.
_STEP_SCREENING_RUNS = 3  # Likewise, a step's tensor and format are dropped if they miss in all of these runs.
_EXACT_IOU = 0.85  # A format that matches this well is accepted without trying the others.
_CONVERTED_IOU = 0.6  # A format change can hide a real mistake, so it needs a higher IoU.
_MIN_EXACT_SHARE = 0.25  # Even in a faulty pipeline, the correct format is exact in the runs that skip the mistake.
_MIN_ALIGNED_RUNS = 3  # With fewer, and no faulty step, the output is in an unknown format rather than misaligned.
_MIN_AREA_ADVANTAGE = 0.1  # Keeps rounding from deciding between xywh and center_xywh.

_Observations: TypeAlias = list[Observation[Array]]


class _Interpretation(NamedTuple):
    """One tensor read in one format, and how well that matches the patch."""

    tensor: Tensor
    box_format: BoxFormat
    score: Score
    is_aligned: bool

    @property
    def is_exact(self) -> bool:
        return self.is_aligned and self.score.median_iou >= _EXACT_IOU


class _Candidate(NamedTuple):
    """The runs with one input format, and the best interpretation of their output."""

    box_format: BoxFormat
    observations: _Observations
    result: _Interpretation


@dataclass
class FormatSearch:
    experiment: Experiment
    boxes: Annotation
    form: BoxForm
    raw_rows: Callable[[Run, Tensor], Array | None]

    def __post_init__(self) -> None:
        self.plan = plan = self.experiment.plan
        self.attempts = self.experiment.attempts(plan.geometric_steps)
        at_steps = (tensor for step in plan.geometric_steps for tensor in step.annotations[self.boxes.name])
        self.tensors = {*self.boxes.ends, *at_steps}
        behind_image = plan.program.wiring.upstream([plan.image.output.node])
        readers = {op.name for op, _ in plan.program.readers_of(self.boxes.port.entry)}
        self.image_ignores_boxes = not plan.runs_python and behind_image.isdisjoint(readers)

    def verdict(self) -> Verdict:
        best = self._best_of(self.form.formats)
        if self.form.is_guess and not (best and best.result.is_aligned):
            return Verdict(Tracking())  # The input does not hold boxes after all.
        if best is None or not best.result.score.matches:
            return self._untested()
        used_few_runs = self.plan.runs_python or len(best.observations) < len(self.attempts)
        if used_few_runs and not best.result.is_aligned:
            best = self._try(best.box_format, use_all_runs=True) or best
        if best.result.is_aligned:
            return Verdict(self._tracking(self._corner_or_centre(best))[0])
        return self._misaligned(best)

    def _misaligned(self, best: _Candidate) -> Verdict:
        (tracking, first_bad_step), node = self._tracking(best), best.result.tensor.node
        if first_bad_step is None and best.result.score.aligned_runs < _MIN_ALIGNED_RUNS:
            note = "The graph converts the boxes to an unknown format at its end, so the result has no boxes."
            message = f"The final boxes could not be checked, because node {node!r} holds them in an unknown format."
            finding = not_checked.finding(message, "End the pipeline before that node, with output=.", node)
            return Verdict(tracking._replace(notes=(note,)), [finding])
        finding = self.boxes.misaligned(self.experiment, best.result.score, first_bad_step, node)
        other = self._best_of(each for each in FORMATS if each not in self.form.formats)
        if other and other.result.is_aligned and other.box_format.in_pixels == best.box_format.in_pixels:
            actual, assumed = best.box_format, other.box_format
            finding = replace(
                finding,
                message=f"{finding.message} The boxes are {actual}, but the graph treats them as {assumed}.",
                remedy=f"Convert the boxes to {assumed} before this step, or make the step read {actual}.",
            )
        return Verdict(tracking, [finding])

    def _untested(self) -> Verdict:
        """Return the verdict when no run could be scored. The boxes are read only if the user gave their format."""
        box_format, is_given = self.form.formats[0], self.form.is_format_given
        tensors = {step.id: step.annotations[self.boxes.name] if is_given else () for step in self.plan.geometric_steps}
        tensors[RESULT] = tuple(self.boxes.ends)
        sources = {step_id: Source(candidates, box_format, is_given) for step_id, candidates in tensors.items()}
        notes = () if is_given else ("The format of the boxes could not be detected. To see them, pass box_format=.",)
        return Verdict(Tracking(sources, box_format, notes), [self.boxes.unchecked(self.experiment)])

    def _best_of(self, formats: Iterable[BoxFormat]) -> _Candidate | None:
        candidates = []
        for candidate in filter(None, map(self._try, formats)):
            candidates.append(candidate)
            if candidate.result.is_exact:
                break
        return max(candidates, key=lambda each: _rank(each.result, each.box_format), default=None)

    def _corner_or_centre(self, candidate: _Candidate) -> _Candidate:
        """Choose between xywh and center_xywh. A shift moves a corner and a centre alike, so only clipping differs."""
        centred_format = candidate.box_format._replace(order="center_xywh")
        if candidate.box_format.order != "xywh" or centred_format not in self.form.formats:
            return candidate
        centred = self._try(centred_format)
        if not centred or not centred.result.is_aligned:
            return candidate
        return centred if self._area_kept(centred) > self._area_kept(candidate) + _MIN_AREA_ADVANTAGE else candidate

    def _area_kept(self, candidate: _Candidate) -> float:
        """Return the area that remains of a box around the whole image."""
        location, result = candidate.observations[0].location, candidate.result
        whole = replace(self.experiment.sample(location.attempt.seed), boxes=[[0, 0, 1, 1]])
        self._feed_as(candidate.box_format)
        rows = self.raw_rows(self.experiment.run(location.attempt, whole), result.tensor)
        if rows is None or not len(rows) or RESULT not in location.regions:
            return 0.0
        box = result.box_format.read(rows, location.regions[RESULT].size)[0].clip(0, 1)
        return float(np.prod(box[2:] - box[:2]))

    def _try(self, box_format: BoxFormat, use_all_runs: bool = False) -> _Candidate | None:
        self._feed_as(box_format)
        observations = self._observe(self.attempts[:_SCREENING_RUNS])
        result = self._result(observations, box_format)
        is_clearly_wrong = result is not None and len(result.score.misses) > _SCREENING_RUNS / 2
        if use_all_runs or (not is_clearly_wrong and (observations or not self.plan.runs_python)):
            observations += self._observe(self.attempts[_SCREENING_RUNS:])
            result = self._result(observations, box_format)
        if result and (result.is_aligned or use_all_runs):
            scored = [location.attempt for location, _ in result.score.matches]
            if repeated := self._observe(self.experiment.repeats(scored)):
                observations += repeated
                result = self._result(observations, box_format)
        return _Candidate(box_format, observations, result) if result else None

    def _feed_as(self, box_format: BoxFormat) -> None:
        self.experiment.trackings[self.boxes.name] = Tracking(format=box_format)

    def _observe(self, attempts: list[Attempt]) -> _Observations:
        def measure(run: Run, _: Run | None) -> dict[Tensor, Array]:
            return {tensor: rows for tensor in self.tensors if (rows := self.raw_rows(run, tensor)) is not None}

        return self.experiment.observe(attempts, self.boxes.port, measure, reuse_locations=self.image_ignores_boxes)

    def _result(self, observations: _Observations, entry_format: BoxFormat) -> _Interpretation | None:
        """Return the best interpretation of the last tensors that hold the boxes."""

        def inputs_of(tensor: Tensor) -> list[Tensor]:
            return self.boxes.carriers.get(tensor.node, [])

        ends = [end for end in self.boxes.ends if observations and all(end in each.values for each in observations)]
        earlier = reach((tensor for end in ends for tensor in inputs_of(end)), inputs_of)
        found = []
        for tensor, box_format in product([end for end in ends if end not in earlier], _starting_with(entry_format)):
            found.append(_interpret(observations, RESULT, tensor, box_format, entry_format))
            if found[-1].is_exact:
                break
        return max(found, key=lambda each: _rank(each, entry_format), default=None)

    def _tracking(self, candidate: _Candidate) -> tuple[Tracking, PlannedStep | None]:
        """Return where the boxes are after each step, and the first step after which they are misaligned."""
        result, is_given = candidate.result, self.form.is_format_given
        sources, first_bad_step, box_format = {}, None, candidate.box_format
        for step in self.plan.geometric_steps:
            seen = [each for each in candidate.observations if step.id in each.location.regions]
            live = tuple(t for t in step.annotations[self.boxes.name] if all(t in each.values for each in seen))
            if not seen and not is_given:  # No run completed this step, so there is no evidence about its boxes.
                sources[step.id] = Source((), box_format, False)
            elif not any(len(each.location.regions[step.id].boxes) for each in seen):  # The patch was never visible.
                sources[step.id] = Source(live, box_format, result.is_aligned or is_given)
            elif found := _first_aligned(seen, step.id, live, box_format):
                box_format = found.box_format
                sources[step.id] = Source((found.tensor,), box_format)
            else:
                sources[step.id] = Source(live[:1], box_format, is_given and not result.is_aligned)
                first_bad_step = first_bad_step or step
        end_format = result.box_format if result.is_aligned else box_format
        sources[RESULT] = Source((result.tensor,), end_format, result.is_aligned or is_given)
        return Tracking(sources, candidate.box_format, _notes(candidate, first_bad_step, is_given)), first_bad_step


def _starting_with(first: BoxFormat) -> list[BoxFormat]:
    return [first, *(each for each in FORMATS if each != first)]


def _interpret(
    observations: _Observations, step_id: str, tensor: Tensor, box_format: BoxFormat, previous_format: BoxFormat
) -> _Interpretation:
    def compare(rows: Array, regions: Regions, may_be_hidden: bool) -> Match | None:
        return match(box_format.read(rows, regions.size), regions, may_be_hidden)

    score = Score.of(observations, step_id, tensor, compare)
    is_aligned = score.is_aligned() if box_format == previous_format else score.is_aligned(_CONVERTED_IOU)
    return _Interpretation(tensor, box_format, score, is_aligned)


def _first_aligned(
    seen: _Observations, step_id: str, tensors: Iterable[Tensor], previous_format: BoxFormat
) -> _Interpretation | None:
    first, rest = seen[:_STEP_SCREENING_RUNS], seen[_STEP_SCREENING_RUNS:]
    for box_format, tensor in product(_starting_with(previous_format), tensors):
        is_promising = not rest or _interpret(first, step_id, tensor, box_format, previous_format).score.aligned_runs
        if is_promising and (found := _interpret(seen, step_id, tensor, box_format, previous_format)).is_aligned:
            return found
    return None


def _rank(found: _Interpretation, entry_format: BoxFormat) -> tuple[bool, bool, bool, float]:
    """Return a sort key. The IoU is rounded, so that the first format wins when several are equally good."""
    exact_runs = sum(each.iou >= _EXACT_IOU for _, each in found.score.matches)
    is_often_exact = found.is_aligned or exact_runs >= _MIN_EXACT_SHARE * max(1, len(found.score.matches))
    keeps_format = found.is_aligned or found.box_format == entry_format
    return found.is_aligned, is_often_exact, keeps_format, round(found.score.median_iou, 2)


def _notes(candidate: _Candidate, first_bad_step: PlannedStep | None, is_given: bool) -> tuple[str, ...]:
    entry_format, end_format = candidate.box_format, candidate.result.box_format
    if not candidate.result.is_aligned:
        where = f"after '{first_bad_step.title}'" if first_bad_step else "in the result"
        shown = f"read as {entry_format}" if is_given else f"hidden {where}. To see them in every run, pass box_format="
        return (f"The boxes do not match the image in any known box format, so they are {shown}.",)
    if entry_format == end_format == DEFAULT_FORMAT:
        return ()
    used = f"takes boxes as {entry_format} and returns {end_format}"
    if entry_format == end_format:
        used = f"uses boxes in the format {entry_format}"
    return (f"The graph {used}. The boxes are converted from and to (ymin, xmin, ymax, xmax) in 0..1.",)
