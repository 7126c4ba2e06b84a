"""Reads images, boxes and choices out of a finished execution."""

from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tfexplore.augment.execute.dials import read_dials
from tfexplore.augment.execute.feeding import Feed, stacks_masks
from tfexplore.augment.execute.markers import MOST_REFLECTIONS
from tfexplore.augment.execute.tracking import RESULT, BoxSource
from tfexplore.augment.model import Item, Picks, Plan, PlannedStep
from tfexplore.augment.paths import decisions_among
from tfexplore.augment.pixel_encoding import PixelEncoding
from tfexplore.augment.step_kinds import StepKind
from tfexplore.augment.trace import Step
from tfexplore.graph.tensors import Array, Tensor
from tfexplore.runtime.tensorflow.interpreter import Blocked, Execution, draw_key
from tfexplore.runtime.tensorflow.kernels import Value
from tfexplore.samples.axis_order import size_of
from tfexplore.samples.box_formats import Size

_FIXED_RECODINGS = (StepKind.RESCALE, StepKind.TO_INTEGERS, StepKind.REORDER_CHANNELS)
_MOST_ENCODINGS = 1000


class Boxes(NamedTuple):
    values: Array
    rows: Array  # of the tensor that they were read from
    kept: Array | None  # for each, its row among the sample's boxes


class Readout:
    """The values of a run as they stood at its end, or at the end of one iteration of a loop."""

    def __init__(self, plan: Plan, feed: Feed, values: Mapping[str, Sequence[Value] | None], firing: int = 0) -> None:
        self.plan, self.feed, self.values, self.firing = plan, feed, values, firing
        self.shows_misfits = False
        self._arrays: dict[int, Array] = {}

    def raw(self, tensor: Tensor) -> Value | None:
        outputs = self.values.get(tensor.node) or ()
        return outputs[tensor.port] if tensor.port < len(outputs) else None

    def read(self, tensor: Tensor) -> Array | None:
        """None for a tensor that is dead, blocked or no array."""
        value = self.raw(tensor)
        if isinstance(value, np.ndarray):
            return value
        if value is None or isinstance(value, Blocked | dict) or not value.dtype.is_numpy_compatible:
            return None
        if id(value) not in self._arrays:  # one array for a tensor that many ops pass along
            self._arrays[id(value)] = np.asarray(value._numpy())  # without a copy
        return self._arrays[id(value)]

    def blocker(self, tensor: Tensor) -> Blocked | None:
        return value if isinstance(value := self.raw(tensor), Blocked) else None

    def image(self, tensor: Tensor) -> Array | None:
        image = self.read(tensor)
        return image[0] if image is not None and image.ndim == 4 and len(image) else image

    def box_rows(self, tensor: Tensor) -> Array | None:
        """The first image's boxes as the graph writes them; None for something else, such as anchors."""
        values, plan = self.read(tensor), self.plan
        if values is None or not plan.boxes or not plan.box_plan or values.dtype.kind not in "fi":
            return None
        if not 0 < values.ndim < 4 or values.shape[-1] not in (4, (plan.boxes.shape or (4,))[-1]):
            return None
        if values.ndim == 3 and values.shape[1] != 1 and len(values):
            values = values[0]
        rows = values.reshape(-1, values.shape[-1])[:, :4].astype(np.float32)
        if plan.box_plan.is_single or (values.ndim == 3 and "N" in plan.image.layout):
            return rows[:1]
        # Python libraries give an object's reflections boxes of their own.
        most = self.feed.box_rows * (MOST_REFLECTIONS if plan.runs_python else 1)
        return rows if _is_padding(rows[most:]) and (values.ndim > 1 or self.feed.box_rows == 1) else None

    def boxes(self, source: BoxSource, size: Size, before: Array | None) -> Boxes | None:
        """On an image of this size. Boxes that fit no format are given only where they have not changed."""
        live = ((tensor, rows) for tensor in source.candidates if (rows := self.box_rows(tensor)) is not None)
        if self.feed.sample.boxes is None or (found := next(live, None)) is None:
            return None
        tensor, written = found
        boxes = source.box_format.read(written, size)
        kept = self._kept(tensor) if _is_padding(written[self.feed.box_rows :]) else None
        if kept is not None and len(kept) <= len(boxes) and len(boxes) >= self.feed.box_rows:
            kept = np.pad(kept, (0, len(boxes) - len(kept)), constant_values=self.feed.box_count)
        if kept is not None and len(kept) != len(boxes):
            kept = None
        # Padding has no area, and nor has a box that was clipped away.
        is_real = _have_area(boxes) if _have_area(self.feed.sample.boxes).all() else np.ones(len(boxes), bool)
        if self.plan.runs_python and self.feed.box_rows > self.feed.box_count:
            is_real[1:] &= (boxes[1:] != boxes[:-1]).any(axis=1)
        rows = np.flatnonzero(is_real if kept is None else is_real & (kept < self.feed.box_count))
        is_unchanged = before is not None and before.shape == boxes[rows].shape and np.allclose(before, boxes[rows])
        if source.fits or self.shows_misfits or is_unchanged:
            return Boxes(boxes[rows], rows, None if kept is None else kept[rows])
        return None

    def _kept(self, tensor: Tensor) -> Array | None:
        """Follows boxes back to the entry, and repeats on their row numbers each selection on the way."""
        assert self.plan.boxes
        assert self.plan.box_plan
        sources, entry = self.plan.box_plan.sources, self.plan.boxes.entry
        selections = []
        for _ in sources:
            if tensor.node not in sources:
                break
            op = self.plan.program[tensor]
            is_rows = op.type == "Gather" or (op.type == "GatherV2" and self.read(op.inputs[2]) == 0)
            if is_rows and (indices := self.read(op.inputs[1])) is not None:
                selections.append(indices.ravel())
            live = [t for t in sources[tensor.node] if (t == entry or t.node in sources) and self.raw(t) is not None]
            tensor = live[0] if live else entry
        rows = np.arange(self.feed.box_rows)
        for indices in reversed(selections):
            if indices.max(initial=-1) >= len(rows):
                return None
            rows = rows[indices]
        return rows

    def labels(self, kept: Array | None) -> Array | None:
        labels: Array | None = self.feed.sample.labels
        if labels is None or not self.feed.tracking.boxes or self.feed.sample.boxes is None:
            return labels
        return None if kept is None else labels[kept]

    def masks(self, candidates: Sequence[Tensor]) -> Array | None:
        """In the form that the sample gave them: a stack of count × height × width."""
        if self.feed.masks is None or self.plan.masks is None:
            return None
        found = next((masks for masks in map(self.image, candidates) if masks is not None and masks.ndim >= 2), None)
        if found is not None and found.ndim == 3 and self.plan.masks.layout == "NHW" and len(found) == self.feed.batch:
            found = found[0]
        if found is None or found.ndim == 2:
            return None if found is None else found[None]
        if stacks_masks(self.plan):
            return found
        return (found if self.plan.masks.layout.endswith("CHW") else np.moveaxis(found, 2, 0))[-len(self.feed.masks) :]

    def picks(self, items: Sequence[Item]) -> Picks:
        picks: Picks = {}
        for decision in decisions_among(items):
            values = {s: v.ravel()[s.element or 0 :] for s in decision.cases if (v := self.read(s.tensor)) is not None}
            if option := decision.option_at(values):
                picks |= {decision.id: decision.options.index(option)} | self.picks(option.contents)
        return picks

    def took(self, planned: PlannedStep) -> bool:
        """Whether the step's result is used. A Select computes both of its sides."""
        for selector, branch in planned.when:
            value = self.read(selector.tensor)
            is_index = any(decision.cases.get(selector) for decision in self.plan.decisions)
            if value is None or (not is_index and bool(value.flat[selector.element or 0]) != bool(branch)):
                return False
        image = self.read(planned.tensor)
        return image is not None and image.ndim >= 2 and image.dtype.kind not in "OS"

    def step(self, planned: PlannedStep, before: Step) -> Step:
        image = self.image(planned.tensor)
        assert image is not None
        step = _step(planned, image, self._encoding(planned, before, image))
        tracking = self.feed.tracking
        if source := tracking.boxes.get(planned.id):
            self.set_boxes(step, self.boxes(source, size_of(image, planned.layout), before.boxes))
        elif tracking.boxes:
            step.boxes, step.kept, step.labels = before.boxes, before.kept, before.labels
        else:
            step.labels = self.labels(None)
        step.masks = self.masks(tracking.masks[planned.id]) if planned.id in tracking.masks else before.masks
        for parameter in planned.parameters:
            dials = read_dials(
                parameter, self.plan.program, self.read, planned.layout, lambda t: draw_key(t, self.firing)
            )
            for dial in dials:
                name = dial.name if dial.name not in step.params else f"{dial.name} {len(step.params) + 1}"
                step.dials.append(replace(dial, name=name))
                step.params[name] = int(dial.value) if dial.is_whole else dial.value
        self._add_window(step, planned, before)
        self._add_coin(step, planned)
        return step

    def set_boxes(self, step: Step, boxes: Boxes | None) -> None:
        step.boxes, step.kept = (boxes.values, boxes.kept) if boxes else (None, None)
        step.labels = self.labels(step.kept)

    def _encoding(self, planned: PlannedStep, before: Step, image: Array) -> PixelEncoding:
        channels_first = planned.layout.endswith("CHW")
        if not planned.kind.only_recodes:
            is_same = channels_first == before.encoding.channels_first
            return before.encoding if is_same else replace(before.encoding, channels_first=channels_first)
        key, known = (planned.id, before.encoding), self.feed.encodings
        if key in known:
            return known[key]
        encoding = before.encoding.recoded(before.image, image, channels_first)
        if planned.kind in _FIXED_RECODINGS and len(known) < _MOST_ENCODINGS:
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

    def _add_coin(self, step: Step, planned: PlannedStep) -> None:
        """The draw that chose this step's branch."""
        for decision, _ in self.plan.options_holding(planned):
            variate = decision.variate
            if variate and decision.options[1:] and (draw := self.read(Tensor(variate.stream))) is not None:
                step.params["branch draw"] = draw.flat[variate.element or 0].item()


class RunReadout(Readout):
    """A whole run. Values inside loops are those of the first iteration."""

    def __init__(self, plan: Plan, feed: Feed, execution: Execution) -> None:
        self.execution = execution
        super().__init__(plan, feed, ChainMap(*(values for _, values in execution.iterations), execution.values))

    def final_boxes(self) -> Boxes | None:
        port, image = self.plan.image, self.image(self.plan.image.output)
        size = self.feed.image.shape[:2] if image is None else size_of(image, port.output_layout)
        source = self.feed.tracking.boxes.get(RESULT)
        return self.boxes(source, size, self.feed.sample.boxes) if source else None

    def final_masks(self) -> Array | None:
        return self.masks([self.plan.masks.output] if self.plan.masks else [])

    def stopped_by(self) -> Blocked | None:
        output = self.plan.image.output
        if self.raw(output) is None:
            return Blocked(output.node, "no branch leads to it for these draws")
        return self.blocker(output)

    def steps(self) -> list[Step]:
        feed = self.feed
        given = _step(self.plan.input_step, feed.image, feed.encoding)
        given.boxes, given.labels, given.masks = feed.sample.boxes, feed.sample.labels, feed.masks
        given.kept = None if given.boxes is None else np.arange(len(given.boxes))
        steps = [given]
        for values, planned in self._timeline():
            if values.took(planned):
                steps.append(values.step(planned, steps[-1]))
        if steps[1:] and not self.stopped_by():  # a graph may finish with its boxes after its last step
            if RESULT in feed.tracking.boxes:
                self.set_boxes(steps[-1], self.final_boxes())
            steps[-1].masks = self.final_masks()
        return steps

    def _timeline(self) -> Iterator[tuple[Readout, PlannedStep]]:
        """Each step with the values to read it from. A loop that works on one image repeats its steps."""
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
            for firing, own in enumerate(own for each, own in iterations if each is loop):
                values = Readout(self.plan, self.feed, ChainMap(own, self.execution.values), firing)
                values.shows_misfits = self.shows_misfits
                yield from ((values, planned) for planned in inside)


def _step(planned: PlannedStep, image: Array, encoding: PixelEncoding) -> Step:
    return Step(
        planned.title,
        planned.node,
        image,
        function=planned.function,
        kind=planned.kind,
        encoding=encoding,
        id=planned.id,
    )


def _is_padding(rows: Array) -> bool:
    return bool((np.ptp(rows, axis=1) == 0).all())


def _have_area(boxes: Array) -> Array:
    return np.asarray((np.abs(boxes[:, 2:] - boxes[:, :2]) > 1e-7).all(axis=1))
