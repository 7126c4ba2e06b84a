"""Reads images, annotations and choices from a finished execution."""

from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from tfexplore.augment.annotations import annotations_of
from tfexplore.augment.annotations.base import Reading
from tfexplore.augment.annotations.feed import RESULT, Feed
from tfexplore.augment.execute.parameters import read_parameters
from tfexplore.augment.model import BOXES, Item, Picks, PlannedStep
from tfexplore.augment.paths import decisions_among
from tfexplore.augment.pixel_encoding import PixelEncoding
from tfexplore.augment.step_kinds import StepKind
from tfexplore.augment.trace import Step
from tfexplore.graph.tensors import Array, Tensor
from tfexplore.runtime.tensorflow.interpreter import Blocked, Execution, draw_key
from tfexplore.runtime.tensorflow.kernels import Value, as_array
from tfexplore.samples.axis_order import size_of
from tfexplore.samples.box_formats import Size
from tfexplore.samples.sample import Sample

_FIXED_RECODINGS = (StepKind.RESCALE, StepKind.TO_INTEGERS, StepKind.REORDER_CHANNELS)
_MAX_CACHED_ENCODINGS = 1000


class Readout:
    """The values of the tensors at the end of a run, or at the end of one iteration of a loop."""

    def __init__(self, feed: Feed, values: Mapping[str, Sequence[Value] | None], iteration: int = 0) -> None:
        self.plan, self.feed, self.values, self.iteration = feed.plan, feed, values, iteration
        self.shows_misaligned = False
        self._arrays: dict[int, Array] = {}

    def raw(self, tensor: Tensor) -> Value | None:
        outputs = self.values.get(tensor.node) or ()
        return outputs[tensor.port] if tensor.port < len(outputs) else None

    def read(self, tensor: Tensor) -> Array | None:
        """Return a tensor's value for calculations. NumPy has little support for bfloat16, so that is widened."""
        value = self.stored(tensor)
        return value.astype(np.float32) if value is not None and value.dtype.kind == "V" else value

    def stored(self, tensor: Tensor) -> Array | None:
        """Return a tensor's value, or None if its branch was not taken, its op failed, or it is not an array."""
        value = self.raw(tensor)
        if isinstance(value, np.ndarray):
            return value
        if value is None or isinstance(value, Blocked | dict) or not value.dtype.is_numpy_compatible:
            return None
        if id(value) not in self._arrays:  # Many ops pass on the same value, so it is converted only once.
            self._arrays[id(value)] = as_array(value)
        return self._arrays[id(value)]

    def blocker(self, tensor: Tensor) -> Blocked | None:
        return value if isinstance(value := self.raw(tensor), Blocked) else None

    def image(self, tensor: Tensor) -> Array | None:
        return _first_image(self.read(tensor))

    def stored_image(self, tensor: Tensor) -> Array | None:
        return _first_image(self.stored(tensor))

    def readings(self, step_id: str, size: Size, before: Step | Sample) -> dict[str, Reading | None]:
        """Return the annotations that a step may have changed, by name. `size` is that of the step's image."""
        readings = {}
        for name, tracking in self.feed.trackings.items():
            if source := tracking.sources.get(step_id):
                reading = annotations_of(self.plan)[name].read(self, source, size)
                # Values that may be misread are hidden, unless the step left them unchanged.
                is_shown = source.is_trusted or self.shows_misaligned or _is_unchanged(reading, getattr(before, name))
                readings[name] = reading if is_shown else None
        return readings

    def annotate(self, step: Step, readings: Mapping[str, Reading | None]) -> None:
        for name, reading in readings.items():
            setattr(step, name, reading.values if reading else None)
            if name == BOXES:
                step.kept = reading.kept if reading else None
                step.labels = self.labels(step.kept)

    def labels(self, kept: Array | None) -> Array | None:
        """Return the sample's labels for the boxes that were `kept`, or all its labels if boxes are not tracked."""
        labels: Array | None = self.feed.sample.labels
        if labels is None or not self.feed.tracking(BOXES).sources:
            return labels
        return None if kept is None else labels[kept]

    def stopped_by(self) -> Blocked | None:
        output = self.plan.image.output
        if self.raw(output) is None:
            return Blocked(output.node, "no branch leads to it with these random values")
        return self.blocker(output)

    def picks(self, items: Sequence[Item]) -> Picks:
        picks: Picks = {}
        for decision in decisions_among(items):
            values = {s: v.ravel()[s.element or 0 :] for s in decision.cases if (v := self.read(s.tensor)) is not None}
            if option := decision.option_at(values):
                picks |= {decision.id: decision.options.index(option)} | self.picks(option.contents)
        return picks

    def took(self, planned: PlannedStep) -> bool:
        """Return whether the step's result is used. A value alone is not proof, since Select computes both sides."""
        for selector, branch in planned.when:
            value = self.read(selector.tensor)
            is_index = any(decision.cases.get(selector) for decision in self.plan.decisions)
            if value is None or (not is_index and bool(value.flat[selector.element or 0]) != bool(branch)):
                return False
        image = self.stored(planned.tensor)
        return image is not None and image.ndim >= 2 and image.dtype.kind not in "OS"

    def step(self, planned: PlannedStep, before: Step) -> Step:
        image = self.stored_image(planned.tensor)
        assert image is not None
        step = _step(planned, image, self._encoding(planned, before, image))
        step.labels, step.kept = before.labels, before.kept if self.feed.tracking(BOXES).sources else None
        for name in (name for name, tracking in self.feed.trackings.items() if tracking.sources):
            setattr(step, name, getattr(before, name))
        self.annotate(step, self.readings(planned.id, size_of(image, planned.layout), before))
        for parameter in planned.parameters:
            dials = read_parameters(
                parameter, self.plan.program, self.read, planned.layout, lambda t: draw_key(t, self.iteration)
            )
            for dial in dials:
                name = dial.name if dial.name not in step.params else f"{dial.name} {len(step.params) + 1}"
                step.dials.append(replace(dial, name=name))
                step.params[name] = int(dial.value) if dial.is_whole else dial.value
        self._add_window(step, planned, before)
        self._add_branch_value(step, planned)
        return step

    def _encoding(self, planned: PlannedStep, before: Step, image: Array) -> PixelEncoding:
        channels_first = planned.layout.endswith("CHW")
        if not planned.kind.only_recodes:
            is_same = channels_first == before.encoding.channels_first
            return before.encoding if is_same else replace(before.encoding, channels_first=channels_first)
        if (line := planned.effect.line) and channels_first == before.encoding.channels_first:
            return before.encoding.rescaled(*line)
        key, known = (planned.id, before.encoding), self.feed.encodings
        if key in known:
            return known[key]
        encoding = before.encoding.recoded(before.image, image, channels_first)
        if planned.kind in _FIXED_RECODINGS and len(known) < _MAX_CACHED_ENCODINGS and not encoding.is_uncertain:
            known[key] = encoding
        return encoding

    def _add_window(self, step: Step, planned: PlannedStep, before: Step) -> None:
        if planned.corner is None or (corner := self.read(planned.corner.tensor)) is None:
            return
        top, left = (0 if index is None else int(corner[index]) for index in (planned.corner.top, planned.corner.left))
        (height, width), (rows, columns) = step.size, before.size
        step.params |= {"top": top, "left": left, "height": height, "width": width}
        if rows and columns:
            step.window = (top / rows, left / columns, (top + height) / rows, (left + width) / columns)

    def _add_branch_value(self, step: Step, planned: PlannedStep) -> None:
        """Add the random value that chose the step's branch to its parameters."""
        for decision, _ in self.plan.options_containing(planned):
            variate = decision.variate
            if variate and decision.options[1:] and (draw := self.read(Tensor(variate.stream))) is not None:
                step.params["branch draw"] = draw.flat[variate.element or 0].item()


class RunReadout(Readout):
    """The values of a whole run. Tensors inside a loop have their values from the first iteration."""

    def __init__(self, feed: Feed, execution: Execution) -> None:
        self.execution = execution
        super().__init__(feed, ChainMap(*(values for _, values in execution.iterations), execution.values))

    def final_readings(self) -> dict[str, Reading | None]:
        port, image = self.plan.image, self.image(self.plan.image.output)
        size = self.feed.image.shape[:2] if image is None else size_of(image, port.output_layout)
        return self.readings(RESULT, size, self.feed.sample)

    def steps(self) -> list[Step]:
        feed = self.feed
        given = _step(self.plan.input_step, feed.image, feed.encoding)
        given.boxes, given.labels = feed.sample.boxes, feed.sample.labels
        given.kept = None if given.boxes is None else np.arange(len(given.boxes))
        vars(given).update(feed.fitted)
        steps = [given]
        for values, planned in self._timeline():
            if values.took(planned):
                steps.append(values.step(planned, steps[-1]))
        if steps[1:] and not self.stopped_by():  # A graph may still change its annotations after the last step.
            self.annotate(steps[-1], self.final_readings())
        return steps

    def _timeline(self) -> Iterator[tuple[Readout, PlannedStep]]:
        """Yield each step with the values to read it from. A loop over one image yields its steps repeatedly."""
        pending = list(self.plan.steps)
        iterations = self.execution.iterations if self.plan.repeats else []
        while pending:
            around = [loop for loop, _ in iterations if pending[0].tensor.node in loop.members]
            if not around:
                yield self, pending.pop(0)
                continue
            loop = max(around, key=lambda each: len(each.members))
            inside = [planned for planned in pending if planned.tensor.node in loop.members]
            pending = [planned for planned in pending if planned not in inside]
            for iteration, own in enumerate(own for each, own in iterations if each is loop):
                values = Readout(self.feed, ChainMap(own, self.execution.values), iteration)
                values.shows_misaligned = self.shows_misaligned
                yield from ((values, planned) for planned in inside)


def _first_image(images: Array | None) -> Array | None:
    return images[0] if images is not None and images.ndim == 4 and len(images) else images


def _step(planned: PlannedStep, image: Array, encoding: PixelEncoding) -> Step:
    title, node = planned.title, planned.node
    return Step(title, node, image, function=planned.function, kind=planned.kind, encoding=encoding, id=planned.id)


def _is_unchanged(reading: Reading | None, before: Array | None) -> bool:
    if reading is None or before is None:
        return False
    return before.shape == reading.values.shape and np.allclose(before, reading.values)
