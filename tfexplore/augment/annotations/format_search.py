"""Finds the format of a pipeline's boxes or keypoints, which a graph does not record.

The annotation of the test patch is fed in each format. In the correct format, it stays on the patch.
"""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import ClassVar, NamedTuple, Protocol, TypeAlias

from tfexplore.augment.annotations.base import Annotation, Verdict
from tfexplore.augment.annotations.experiment import Attempt, Experiment, Observation, Run, Score
from tfexplore.augment.annotations.feed import RESULT, Source, Tracking
from tfexplore.augment.annotations.patch import Match, Regions
from tfexplore.augment.checks import not_checked
from tfexplore.augment.model import PlannedStep
from tfexplore.augment.step_kinds import StepKind
from tfexplore.graph import op_types
from tfexplore.graph.tensors import Array, Tensor
from tfexplore.graph.wiring import reach
from tfexplore.samples.box_formats import Size

_SCREENING_RUNS = 6  # To save time, an input format that misses in most of these first runs is dropped.
_STEP_SCREENING_RUNS = 3  # Likewise, a step's tensor and format are dropped if they miss in all of these runs.
_EXACT_IOU = 0.85  # A format that matches this well is accepted without trying the others.
_CONVERTED_IOU = 0.6  # A format change can hide a real mistake, so it needs a higher IoU.
_MIN_EXACT_SHARE = 0.25  # Even in a faulty pipeline, the correct format is exact in the runs that skip the mistake.
_MIN_ALIGNED_RUNS = 3  # With fewer, and no faulty step, the output is in an unknown format rather than misaligned.
_MAX_INPUT_SIZES = 2  # An image that is not cropped may still have been turned.

_Observations: TypeAlias = list[Observation[Array]]


class Format(Protocol):
    @property
    def in_pixels(self) -> bool: ...
    def read(self, values: Array, size: Size) -> Array: ...
    def written(self, values: Array, size: Size, /) -> Array: ...


class Form(NamedTuple):
    """What the graph's structure and data reveal about the coordinates, before any test run."""

    formats: Sequence[Format]  # the formats in which they may enter
    is_format_given: bool
    is_guess: bool  # The input may hold something else.
    is_class_label: bool  # Its real values are all 0 or 1.
    final_ends: set[Tensor]  # The ends after which no op moves the coordinates. A mistake must show in one of these.


@dataclass
class Coordinates(Annotation):
    """An annotation that consists of rows of coordinates."""

    form: Form

    all_formats: ClassVar[Sequence[Format]]  # The first is that of the public API.
    public_format: ClassVar[str]
    format_argument: ClassVar[str] = ""  # the argument with which the user can give the format

    @abstractmethod
    def raw_rows(self, run: Run, tensor: Tensor) -> Array | None:
        """Return the first image's rows in the graph's format, or None if the tensor holds something else."""

    @staticmethod
    @abstractmethod
    def match(rows: Array, regions: Regions, may_be_hidden: bool, /) -> Match | None:
        """Compare rows in the public format with the patch. Return None if they cannot be compared."""

    def test(self, experiment: Experiment) -> Verdict:
        return FormatSearch(experiment, self).verdict()


class _Interpretation(NamedTuple):
    """One tensor read in one format, and how well that matches the patch."""

    tensor: Tensor
    format: Format
    score: Score
    is_aligned: bool

    @property
    def is_exact(self) -> bool:
        return self.is_aligned and self.score.median_iou >= _EXACT_IOU


class Candidate(NamedTuple):
    """The runs with one input format, and the best interpretation of their output."""

    format: Format
    observations: _Observations
    result: _Interpretation


class FormatSearch:
    def __init__(self, experiment: Experiment, annotation: Coordinates) -> None:
        self.experiment, self.annotation, self.form, self.name = (
            experiment,
            annotation,
            annotation.form,
            annotation.name,
        )
        self.plan = plan = experiment.plan
        self.attempts = experiment.attempts(plan.geometric_steps)
        self.tensors = {*annotation.ends, *(t for step in plan.geometric_steps for t in step.annotations[self.name])}
        behind_image = plan.program.wiring.upstream([plan.image.output.node])
        readers = {op.name for op, _ in plan.program.readers_of(annotation.port.entry)}
        self.image_ignores_rows = not plan.runs_python and behind_image.isdisjoint(readers)

    def verdict(self) -> Verdict:
        best = self._best_of(self.form.formats)
        if self.form.is_guess and not (best and (best.result.is_aligned or self._is_moved_on_purpose(best))):
            return self._not_recognised()
        if best is None or not best.result.score.matches:
            return self._untested()
        used_few_runs = self.plan.runs_python or len(best.observations) < len(self.attempts)
        if used_few_runs and not best.result.is_aligned:
            best = self.attempt(best.format, use_all_runs=True) or best
        if best.result.is_aligned:
            return Verdict(self._tracking(self.refined(best))[0])
        return self._misaligned(best)

    def refined(self, candidate: Candidate) -> Candidate:
        """Choose between formats that the patch cannot distinguish."""
        return candidate

    def _is_moved_on_purpose(self, candidate: Candidate) -> bool:
        """Return whether some run moved the values exactly with the patch, which shows that they are coordinates."""
        entry, result = self.annotation.port.entry, candidate.result
        exact = {location.attempt.seed for location, found in result.score.matches if found.iou >= _EXACT_IOU}
        runs = (values for location, values in candidate.observations if location.attempt.seed in exact)
        is_random = self.plan.streams_behind([result.tensor]) & self.plan.streams_of(self.plan.geometric_steps)
        moved = [each for each in runs if entry in each and not _are_equal(each[entry], each[result.tensor])]
        return bool(is_random) and len(moved) >= _MIN_ALIGNED_RUNS

    def _not_recognised(self) -> Verdict:
        node = self.annotation.port.entry.node
        message = (
            f"tfexplore could not tell whether the data at node {node!r} holds {self.name}. It has their shape, but it "
            "is not aligned with the image in any known format."
        )
        remedy = f"If it holds {self.name}, they may be misaligned. Draw them on a few results of the pipeline."
        is_harmless = self.form.is_class_label or not self.plan.geometric_steps
        return Verdict(Tracking(), [] if is_harmless else [not_checked.finding(message, remedy, node)])

    def _misaligned(self, best: Candidate) -> Verdict:
        (tracking, first_bad_step), node = self._tracking(best), best.result.tensor.node
        is_unknown_format = first_bad_step is None and best.result.score.aligned_runs < _MIN_ALIGNED_RUNS
        if is_unknown_format or best.result.tensor not in self.form.final_ends:
            note = f"The graph converts the {self.name} to an unknown format at its end, so the result has none."
            message = (
                f"The final {self.name} could not be checked, because their format after node {node!r} is unknown."
            )
            finding = not_checked.finding(message, "End the pipeline before that node, with output=.", node)
            return Verdict(tracking._replace(notes=(note,)), [finding])
        finding = self.annotation.misaligned(self.experiment, best.result.score, first_bad_step, node)
        other = self._best_of(each for each in self.annotation.all_formats if each not in self.form.formats)
        if other and other.result.is_aligned and other.format.in_pixels == best.format.in_pixels:
            actual, assumed = best.format, other.format
            finding = replace(
                finding,
                message=f"{finding.message} The {self.name} are {actual}, but the graph treats them as {assumed}.",
                remedy=f"Convert the {self.name} to {assumed} before this step, or make the step read {actual}.",
            )
        return Verdict(tracking, [finding])

    def _untested(self) -> Verdict:
        """Return the verdict when no run could be scored. The rows are read only if the user gave their format."""
        first, is_given = self.form.formats[0], self.form.is_format_given
        tensors = {step.id: step.annotations[self.name] if is_given else () for step in self.plan.geometric_steps}
        tensors[RESULT] = tuple(self.annotation.ends)
        sources = {step_id: Source(candidates, first, is_given) for step_id, candidates in tensors.items()}
        notes = () if is_given else (f"The format of the {self.name} could not be detected.{self._advice}",)
        return Verdict(Tracking(sources, first, notes), [self.annotation.unchecked(self.experiment)])

    @property
    def _advice(self) -> str:
        argument = self.annotation.format_argument
        return f" To see them in every run, pass {argument}=." if argument else ""

    def _best_of(self, formats: Iterable[Format]) -> Candidate | None:
        candidates = []
        for candidate in filter(None, map(self.attempt, formats)):
            candidates.append(candidate)
            if candidate.result.is_exact and not self._disables_a_crop(candidate):
                break
        candidates = [each for each in candidates if not self._disables_a_crop(each)] or candidates
        return max(candidates, key=lambda each: _rank(each.result, each.format), default=None)

    def _disables_a_crop(self, candidate: Candidate) -> bool:
        """A crop keeps the whole image if it gets a box in the wrong format, and any box then seems to be aligned."""
        for step in () if self.image_ignores_rows else self.plan.geometric_steps:
            if any(self.plan.program.ops[draw].type in op_types.CROP_SAMPLERS for draw in step.draws):
                sizes = [each.size for location, _ in candidate.observations if (each := location.regions.get(step.id))]
                if step.kind is StepKind.CROP and len(sizes) >= _SCREENING_RUNS and len(set(sizes)) <= _MAX_INPUT_SIZES:
                    return True
        return False

    def attempt(self, entry_format: Format, use_all_runs: bool = False) -> Candidate | None:
        self.feed_as(entry_format)
        observations = self._observe(self.attempts[:_SCREENING_RUNS])
        result = self._result(observations, entry_format)
        is_clearly_wrong = result is not None and len(result.score.misses) > _SCREENING_RUNS / 2
        if use_all_runs or (not is_clearly_wrong and (observations or not self.plan.runs_python)):
            observations += self._observe(self.attempts[_SCREENING_RUNS:])
            result = self._result(observations, entry_format)
        if result and (result.is_aligned or use_all_runs or not (is_clearly_wrong or self.plan.runs_python)):
            scored = [location.attempt for location, _ in result.score.matches]
            if more := self._observe(self.experiment.more_attempts(self.attempts, scored)):
                observations += more
                result = self._result(observations, entry_format)
        return Candidate(entry_format, observations, result) if result else None

    def feed_as(self, entry_format: Format) -> None:
        self.experiment.trackings[self.name] = Tracking(format=entry_format)

    def _observe(self, attempts: list[Attempt]) -> _Observations:
        def measure(run: Run, _: Run | None) -> dict[Tensor, Array]:
            found = ((tensor, self.annotation.raw_rows(run, tensor)) for tensor in self.tensors)
            return {tensor: rows for tensor, rows in found if rows is not None}

        return self.experiment.observe(attempts, self.annotation.port, measure, self.image_ignores_rows)

    def _result(self, observations: _Observations, entry_format: Format) -> _Interpretation | None:
        """Return the best interpretation of the last tensors that hold the rows."""

        def inputs_of(tensor: Tensor) -> list[Tensor]:
            return self.annotation.carriers.get(tensor.node, [])

        ends = [end for end in self.annotation.ends if observations and all(end in o.values for o in observations)]
        earlier = reach((tensor for end in ends for tensor in inputs_of(end)), inputs_of)
        found = []
        for tensor, each in product([end for end in ends if end not in earlier], self._starting_with(entry_format)):
            found.append(self._interpret(observations, RESULT, tensor, each, entry_format))
            if found[-1].is_exact:
                break
        return max(found, key=lambda each: _rank(each, entry_format), default=None)

    def _tracking(self, candidate: Candidate) -> tuple[Tracking, PlannedStep | None]:
        """Return where the rows are after each step, and the first step after which they are misaligned."""
        result, is_given = candidate.result, self.form.is_format_given
        sources, first_bad_step, current = {}, None, candidate.format
        for step in self.plan.geometric_steps:
            seen = [each for each in candidate.observations if step.id in each.location.regions]
            live = tuple(t for t in step.annotations[self.name] if all(t in each.values for each in seen))
            if not seen and not is_given:  # No run completed this step, so there is no evidence about its rows.
                sources[step.id] = Source((), current, False)
            elif not any(len(each.location.regions[step.id].boxes) for each in seen):  # The patch was never visible.
                sources[step.id] = Source(live, current, result.is_aligned or is_given)
            elif found := self._first_aligned(seen, step.id, live, current):
                current = found.format
                sources[step.id] = Source((found.tensor,), current)
            else:
                sources[step.id] = Source(live[:1], current, is_given and not result.is_aligned)
                first_bad_step = first_bad_step or step
        end_format = result.format if result.is_aligned else current
        sources[RESULT] = Source((result.tensor,), end_format, result.is_aligned or is_given)
        return Tracking(sources, candidate.format, self._notes(candidate, first_bad_step)), first_bad_step

    def _starting_with(self, first: Format) -> list[Format]:
        return [first, *(each for each in self.annotation.all_formats if each != first)]

    def _interpret(
        self, observations: _Observations, step_id: str, tensor: Tensor, assumed: Format, previous: Format
    ) -> _Interpretation:
        def compare(rows: Array, regions: Regions, may_be_hidden: bool) -> Match | None:
            return self.annotation.match(assumed.read(rows, regions.size), regions, may_be_hidden)

        score = Score.of(observations, step_id, tensor, compare)
        is_aligned = score.is_aligned() if assumed == previous else score.is_aligned(_CONVERTED_IOU)
        return _Interpretation(tensor, assumed, score, is_aligned)

    def _first_aligned(
        self, seen: _Observations, step_id: str, tensors: Iterable[Tensor], previous: Format
    ) -> _Interpretation | None:
        first, rest = seen[:_STEP_SCREENING_RUNS], seen[_STEP_SCREENING_RUNS:]
        for assumed, tensor in product(self._starting_with(previous), tensors):
            screened = self._interpret(first, step_id, tensor, assumed, previous).score if rest else None
            is_promising = not screened or screened.aligned_runs or not screened.matches
            if is_promising and (found := self._interpret(seen, step_id, tensor, assumed, previous)).is_aligned:
                return found
        return None

    def _notes(self, candidate: Candidate, first_bad_step: PlannedStep | None) -> tuple[str, ...]:
        name, entry_format, end_format = self.name, candidate.format, candidate.result.format
        if not candidate.result.is_aligned:
            where = f"after '{first_bad_step.title}'" if first_bad_step else "in the result"
            shown = f"read as {entry_format}." if self.form.is_format_given else f"hidden {where}.{self._advice}"
            return (f"The {name} do not match the image in any known format, so they are {shown}",)
        if entry_format == end_format == self.annotation.all_formats[0]:
            return ()
        used = f"takes {name} as {entry_format} and returns {end_format}"
        if entry_format == end_format:
            used = f"uses {name} in the format {entry_format}"
        return (f"The graph {used}. The {name} are converted from and to {self.annotation.public_format} in 0..1.",)


def _are_equal(one: Array, other: Array) -> bool:
    return one.shape == other.shape and bool((one == other).all())


def _rank(found: _Interpretation, entry_format: Format) -> tuple[bool, bool, bool, float]:
    """Return a sort key. The IoU is rounded, so that the first format wins when several are equally good."""
    exact_runs = sum(each.iou >= _EXACT_IOU for _, each in found.score.matches)
    is_often_exact = found.is_aligned or exact_runs >= _MIN_EXACT_SHARE * max(1, len(found.score.matches))
    keeps_format = found.is_aligned or found.format == entry_format
    return found.is_aligned, is_often_exact, keeps_format, round(found.score.median_iou, 2)
