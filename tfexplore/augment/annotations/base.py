"""The interface of an annotation type: how to find it, feed it, read it, test it and draw it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from PIL import Image

from tfexplore.augment.annotations.experiment import Experiment, Observation, Run, Score
from tfexplore.augment.annotations.feed import RESULT, Feed, Source, Tracking
from tfexplore.augment.annotations.patch import Match, Patch, Regions, match
from tfexplore.augment.checks import not_checked
from tfexplore.augment.checks.evidence import ExampleRun, RunEvidence
from tfexplore.augment.model import AnnotationPlan, Plan, PlannedStep
from tfexplore.augment.route.route import Route
from tfexplore.augment.route.side_inputs import SideInputs
from tfexplore.augment.trace import Step
from tfexplore.findings import Finding
from tfexplore.graph import op_types
from tfexplore.graph.tensors import Array, Tensor

OBJECT_COLOURS = ("#00d1b2", "#ffd23f", "#4cc9ff", "#ff8fd0", "#b5e853", "#ff9f43")


class Search(NamedTuple):
    """What is known about the graph when an annotation type looks for its input."""

    side_inputs: SideInputs
    examples: Mapping[Tensor, Array]  # real values of the inputs, if the graph contains its data
    other_images: Sequence[Route]  # the routes of the other inputs that have the shape of an image
    given_entry: Tensor | None  # the input that the user named for this type
    given_format: Any
    taken: set[Tensor]  # the inputs that other types have claimed
    are_paired: bool  # False if the inputs of one element are copies of each other, or are unrelated


class Reading(NamedTuple):
    """An annotation as the user receives it. Only types that have one row per object set `rows` and `kept`."""

    values: Array
    rows: Array | None = None  # for each object, its row in the tensor that was read
    kept: Array | None = None  # for each object, its row in the sample


class Verdict(NamedTuple):
    """The result of testing an annotation against the test patch."""

    tracking: Tracking
    findings: Sequence[Finding[RunEvidence]] = ()


class Annotation(AnnotationPlan, ABC):
    """One type of annotation. An instance describes the route of that annotation through one pipeline.

    Instances are pickled with the plan, so they must hold only plain data.
    """

    name: ClassVar[str]  # the field of Sample, Step and Trace that holds the values
    noun: ClassVar[str] = ""  # what messages call it, if that is not its name
    misaligned_rule: ClassVar[str]
    misaligned_remedy: ClassVar[str]
    unchecked_remedy: ClassVar[str] = "Pass the live data set or function."
    is_drawn_by_browser: ClassVar[bool] = False  # If so, `draw` is used only for static previews.
    is_read_in_audits: ClassVar[bool] = False  # If so, a check reads it after each step of each run.

    @classmethod
    @abstractmethod
    def find(cls, search: Search) -> Self | None:
        """Return the annotation if the pipeline has an input for it."""

    @abstractmethod
    def feed(self, feed: Feed) -> None:
        """Add the value of the annotation's input to `feed.tensors`, even if the sample lacks the annotation."""

    @abstractmethod
    def read(self, run: Run, source: Source, size: tuple[int, ...]) -> Reading | None:
        """Return the annotation from a source, in the form that Sample uses. `size` is that of the image."""

    @abstractmethod
    def for_patch(self, patch: Patch) -> Array:
        """Return the annotation that describes the test patch."""

    @abstractmethod
    def test(self, experiment: Experiment) -> Verdict:
        """Find the tensors that hold the annotation after each step, and check that it stays on the test patch.

        A type that has only one format can pass the result of `experiment.observe` to `judge`.
        """

    @staticmethod
    @abstractmethod
    def draw(image: Image.Image, step: Step) -> Image.Image:
        """Return the RGB image with the step's annotation drawn over it."""

    @staticmethod
    @abstractmethod
    def rotated(values: Array) -> Array:
        """Return the annotation of the same image after an anticlockwise rotation by 90°."""

    @staticmethod
    def legend(step: Step) -> list[tuple[str, str]]:
        """Return the name and the colour of each thing that `draw` paints, if the colours need explaining."""
        return []

    @staticmethod
    def subsampled(values: Array, stride: int) -> Array:
        """Return the annotation for every `stride`th row and column of the image. Relative coordinates stay as is."""
        return values

    def assumes_size(self, plan: Plan, size: tuple[int, int]) -> bool:
        """Return whether the graph may move the annotation correctly only on images of this size."""
        return False

    def judge(
        self, experiment: Experiment, observations: Sequence[Observation[Any]], nodes: Mapping[Tensor, str]
    ) -> Verdict:
        """Return the verdict from observations whose values are the `Regions` that the annotation covers.

        The values must be in the order of the route. `nodes` has the name of each tensor's node in the user's graph.
        """
        sources, first_bad_step = {RESULT: Source((self.port.output,))}, None
        for step in experiment.plan.geometric_steps:
            seen = [each for each in observations if step.id in each.location.regions]
            used = [tensor for tensor in step.annotations[self.name] if not _may_be_discarded(tensor, experiment.plan)]
            live = [tensor for tensor in used if all(tensor in each.values for each in seen)]
            scores = {tensor: Score.of(seen, step.id, tensor, _match_regions) for tensor in live}
            if aligned := [tensor for tensor in live if scores[tensor].is_aligned()]:
                location, values = seen[0]
                same_size = [tensor for tensor in aligned if values[tensor].size == location.regions[step.id].size]
                sources[step.id] = Source(tuple((same_size or aligned)[:1]))
            else:
                sources[step.id] = Source(step.annotations[self.name])
                if any(score.matches for score in scores.values()):
                    first_bad_step = first_bad_step or step
        score = Score.of(observations, RESULT, self.port.output, _match_regions)
        if not score.matches:
            return Verdict(Tracking(sources), [self.unchecked(experiment)])
        if score.is_aligned():
            return Verdict(Tracking(sources))
        finding = self.misaligned(experiment, score, first_bad_step, nodes.get(self.port.output, self.port.output.node))
        worst = next((each for each in observations if score.misses and each.location is score.misses[0]), None)
        if not first_bad_step and worst and (tensor := _first_moved_alone(worst)):
            node = nodes.get(tensor, tensor.node)
            message = self._misaligned_message(f"node {node!r}, which moves only the {self.name}", finding.evidence)
            finding = replace(finding, message=message, nodes=(node,))
        return Verdict(Tracking(sources), [finding])

    def misaligned(
        self, experiment: Experiment, score: Score, step: PlannedStep | None, last_node: str
    ) -> Finding[RunEvidence]:
        """Return the finding for a misalignment that begins at `step`, or at `last_node` if every step is correct."""
        misses = [each for each in score.misses if step and step.id in each.regions] or score.misses
        attempt = (misses[0] if misses else score.matches[0][0]).attempt
        example = ExampleRun(experiment.sample(attempt.seed), *attempt)
        evidence = RunEvidence(len(score.misses), len(score.matches), example)
        where = f"'{step.title}'" if step else "the last step"
        return Finding(
            self.misaligned_rule,
            self._misaligned_message(where, evidence),
            self.misaligned_remedy,
            evidence,
            (step.node if step else last_node,),
        )

    def _misaligned_message(self, where: str, evidence: RunEvidence) -> str:
        runs = f"{evidence.affected} of {evidence.total} test runs"
        return f"The {self.name} are misaligned with the image after {where}, in {runs}."

    def unchecked(self, experiment: Experiment) -> Finding[RunEvidence]:
        """Return the finding for an annotation that could not be compared with the patch in any run."""
        default = self.port.entry.node, f"every test run lost the test patch or its {self.noun or self.name}"
        node, reason = experiment.blocker or default
        message = f"The {self.noun or self.name} could not be checked at node {node!r}: {reason}."
        return not_checked.finding(message, self.unchecked_remedy, node)


def _may_be_discarded(tensor: Tensor, plan: Plan) -> bool:
    """Return whether a tensor is only one side of a Select. It is computed even in runs that do not use it."""
    readers = plan.program.readers_of(tensor)
    return bool(readers) and all(op.type in op_types.SELECTS for op, _ in readers)


def _first_moved_alone(observation: Observation[Regions]) -> Tensor | None:
    """Return the tensor from which on the annotation is at no place where the image has had the patch."""
    location, values = observation
    places, first = [next(iter(values.values())), *location.regions.values()], None
    for tensor, covered in reversed(list(values.items())):
        matches = (_match_regions(covered, place, location.may_be_hidden) for place in places)
        if any(found and found.is_aligned for found in matches):
            break
        first = tensor
    return first


def _match_regions(covered: Regions, patch: Regions, may_be_hidden: bool) -> Match | None:
    at_lower_resolution = replace(patch, pixel=np.maximum(patch.pixel, covered.pixel))
    return match(covered.boxes, at_lower_resolution, may_be_hidden)
