"""Tests each annotation of a plan against the test patch, at the time when its verdict is first needed."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import takewhile

from tfexplore.augment.annotations import annotations_of
from tfexplore.augment.annotations.base import Verdict
from tfexplore.augment.annotations.experiment import Attempt, Experiment
from tfexplore.augment.annotations.feed import Feed, Tracking, Trackings
from tfexplore.augment.annotations.patch import Patch, patch_image
from tfexplore.augment.execute.readout import RunReadout
from tfexplore.augment.execute.runner import Runner
from tfexplore.graph.tensors import Tensor
from tfexplore.samples.box_formats import Size
from tfexplore.samples.sample import Sample

_SIZES = [(240, 320), (480, 640), (1200, 1600)]  # A larger test image is tried if a crop does not fit.


class PatchExperiments:
    def __init__(self, runner: Runner, size: Size | None = None) -> None:
        self.runner, self.plan, self._given_size = runner, runner.plan, size
        self.annotations = annotations_of(self.plan)
        self._verdicts: dict[str, Verdict] = {}
        self._at_size: dict[Size, PatchExperiments] = {}

    @cached_property
    def size(self) -> Size:
        """The size of the test images: the smallest of those at which the fewest runs fail."""
        if self._given_size:
            return self._given_size
        port = self.plan.image
        sizes = list(dict.fromkeys((port.length("H") or rows, port.length("W") or columns) for rows, columns in _SIZES))
        failures = {}
        for size in sizes if sizes[1:] else ():
            feed = self.runner.feed(Sample(patch_image(Patch(size, 0))), {})
            failures[size] = sum(bool(self.runner.attempt(feed, seed, {}).stopped_by()) for seed in range(4))
            if not failures[size]:
                break
        return min(failures, key=failures.__getitem__, default=sizes[0])

    @cached_property
    def runner_of_all_outputs(self) -> Runner:
        """A runner that can also compute the plan's other outputs."""
        others = self.plan.other_outputs
        batching = [name for name in others.batching if name in others.program.ops]
        return Runner(
            replace(self.plan, program=others.program, missing_inputs=others.missing_inputs, batching=batching)
        )

    def new_experiment(self, trackings: Trackings, ends: Sequence[Tensor] = ()) -> Experiment:
        annotators = {name: annotation.for_patch for name, annotation in self.annotations.items()}
        return Experiment(self.plan, self.size, self._execute, dict(annotators), trackings, ends)

    def _execute(self, sample: Sample, trackings: Trackings, attempt: Attempt) -> RunReadout:
        return self.runner.attempt(self.runner.feed(sample, trackings), *attempt)

    def verdict(self, name: str) -> Verdict:
        if name not in self._verdicts:
            earlier = takewhile(lambda other: other != name, self.annotations)
            trackings, annotation = {other: self.verdict(other).tracking for other in earlier}, self.annotations[name]
            self._verdicts[name] = annotation.test(self.new_experiment(trackings, annotation.ends))
        return self._verdicts[name]

    def feed(self, sample: Sample, partners: Sequence[Sample] = ()) -> Feed:
        """Return a feed that tracks each annotation that the sample has and the pipeline carries."""
        present = [name for name in self.annotations if getattr(sample, name) is not None]
        return self.runner.feed(sample, {name: self._tracking(name, sample) for name in present}, partners)

    def _tracking(self, name: str, sample: Sample) -> Tracking:
        annotation, verdict, size = self.annotations[name], self.verdict(name), self.plan.image.size_for(sample.image)
        is_misaligned = any(finding.rule == annotation.misaligned_rule for finding in verdict.findings)
        if is_misaligned and size != self.size and annotation.assumes_size(self.plan, size):
            verdict = self._at_size.setdefault(size, PatchExperiments(self.runner, size)).verdict(name)
        return verdict.tracking
