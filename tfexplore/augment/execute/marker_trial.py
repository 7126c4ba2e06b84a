"""The trials of one plan's boxes and mask, each run when it is first needed."""

from dataclasses import replace
from functools import cached_property

from tfexplore.augment.execute.box_trial import BoxTrial, BoxVerdict
from tfexplore.augment.execute.fitting import declared_size
from tfexplore.augment.execute.marker_runs import MarkerRuns
from tfexplore.augment.execute.mask_trial import MaskTrial, MaskVerdict
from tfexplore.augment.execute.runner import Runner
from tfexplore.augment.execute.tracking import Tracking
from tfexplore.program.arithmetic import Arithmetic
from tfexplore.samples.box_formats import Size
from tfexplore.samples.sample import Sample


class MarkerTrial:
    def __init__(self, runner: Runner, size: Size | None = None) -> None:
        self.plan, self.runs = runner.plan, MarkerRuns(runner, size)
        self._at_size: dict[Size, MarkerTrial] = {}

    @cached_property
    def boxes(self) -> BoxVerdict:
        port, box_plan = self.plan.boxes, self.plan.box_plan
        return BoxTrial(self.runs, port, box_plan).verdict() if port and box_plan else BoxVerdict(Tracking())

    @cached_property
    def masks(self) -> MaskVerdict:
        port, mask_plan = self.plan.masks, self.plan.mask_plan
        if port is None or mask_plan is None:
            return MaskVerdict({})
        return MaskTrial(self.runs, port, mask_plan, self.boxes.tracking.box_format).verdict()

    def tracking_for(self, sample: Sample) -> Tracking:
        tracking = Tracking() if sample.boxes is None else self._trial_for(sample).boxes.tracking
        return tracking if sample.masks is None else replace(tracking, masks=self.masks.sources)

    def _trial_for(self, sample: Sample) -> "MarkerTrial":
        """Boxes that are moved by a constant, such as a width, may follow only on images of that size."""
        size = declared_size(self.plan.image, sample.image)
        if not self.boxes.drift or size == self.runs.size or self._box_constants.isdisjoint(size):
            return self
        return self._at_size.setdefault(size, MarkerTrial(self.runs.runner, size))

    @cached_property
    def _box_constants(self) -> set[float]:
        assert self.plan.box_plan
        arithmetic = Arithmetic(self.plan.program)
        operands = (tensor for name in self.plan.box_plan.sources for tensor in self.plan.program.ops[name].inputs)
        return {number for tensor in operands for number in arithmetic.numbers(tensor) or ()}
