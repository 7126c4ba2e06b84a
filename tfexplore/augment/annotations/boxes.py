"""Bounding boxes. `box_inputs.py` finds their input, and `format_search.py` finds their format."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from PIL import Image, ImageDraw

from tfexplore.augment.annotations.base import OBJECT_COLOURS, Reading, Search, Verdict
from tfexplore.augment.annotations.box_format_search import BoxFormatSearch
from tfexplore.augment.annotations.box_inputs import (
    box_ends,
    box_form,
    find_box_input,
    first_columns,
    is_single,
    stored_shape,
)
from tfexplore.augment.annotations.experiment import Experiment, Run
from tfexplore.augment.annotations.feed import Feed, Source
from tfexplore.augment.annotations.format_search import Coordinates
from tfexplore.augment.annotations.patch import MAX_REFLECTIONS, Patch, match
from tfexplore.augment.model import BOXES, Plan
from tfexplore.augment.route.side_inputs import port_between
from tfexplore.augment.trace import Step
from tfexplore.graph import op_types
from tfexplore.graph.tensors import Array, Tensor
from tfexplore.program.arithmetic import Arithmetic
from tfexplore.samples.box_formats import DEFAULT_FORMAT, FORMATS


@dataclass
class Boxes(Coordinates):
    is_single: bool  # Each image has one box, so there is no axis for the count.
    first_columns: list[int]  # where the coordinates may start in a wider row; the first of these is used

    name = BOXES
    misaligned_rule = "boxes-adrift"
    misaligned_remedy = "Move the boxes in the same step as the image, with the same random values and direction."
    unchecked_remedy = "Pass the live data set or function, or name the boxes and their format (boxes=, box_format=)."
    is_drawn_by_browser = True
    all_formats, public_format, format_argument = FORMATS, "(ymin, xmin, ymax, xmax)", "box_format"
    match = staticmethod(match)

    @classmethod
    def find(cls, search: Search) -> Self | None:
        inputs = search.side_inputs
        if (entry := search.given_entry or find_box_input(inputs, search.examples, search.taken)) is None:
            return None
        ends, final = box_ends(inputs, entry)
        return cls(
            port_between(entry, ends[0], inputs.program)._replace(shape=stored_shape(entry, inputs.program)),
            ends,
            inputs.carriers(entry, ends[:-1]),
            box_form(inputs, entry, search.examples, search.given_format, final),
            is_single(entry, inputs),
            first_columns(inputs, entry, search.examples),
        )

    @property
    def _row_width(self) -> int:
        return (self.port.shape or (4,))[-1] or 4

    def feed(self, feed: Feed) -> None:
        port, tracking = self.port, feed.tracking(self.name)
        rows = (tracking.format or DEFAULT_FORMAT).written(_boxes_to_feed(feed), feed.image.shape[:2])
        if port.dtype.startswith("int"):
            rows = np.rint(rows)
        before = self.first_columns[0]  # The other columns hold a class and a weight.
        rows = np.pad(rows, [(0, 0), (before, max(0, self._row_width - 4 - before))], constant_values=1)
        if self.is_single:
            if len(rows) > 1 and tracking.sources:
                feed.notes.append("The graph takes one box per image, so only the first box is used.")
            shape = (feed.batch, self._row_width)[-len(port.shape or ()) :]
            feed.tensors[port.entry] = np.resize(rows[:1], shape).astype(port.dtype)  # zeros if there is no box
            feed.object_count, feed.padded_count = min(1, len(rows)), 1
        else:
            feed.object_count, feed.padded_count = len(rows), feed.add_rows(port, rows)

    def raw_rows(self, run: Run, tensor: Tensor) -> Array | None:
        """Return the first image's boxes in the graph's format, or None for other data, such as anchors."""
        values, feed = run.read(tensor), run.feed
        if values is None or values.dtype.kind not in "fi" or not 0 < values.ndim < 4:
            return None
        if values.shape[-1] not in (4, self._row_width):
            return None
        if values.ndim == 3 and len(values) and (values.shape[1] != 1 or feed.plan.is_batched):
            values = values[0]
        elif values.ndim == 2 and feed.plan.is_batched and len(values) == _batch_size(run) * feed.padded_count:
            values = values[: feed.padded_count]  # A ragged batch holds the rows of all its images together.
        start = self.first_columns[0] if values.shape[-1] > 4 else 0
        rows = values.reshape(-1, values.shape[-1])[:, start : start + 4].astype(np.float32)
        if self.is_single:
            return rows[:1]
        # Python libraries add a box for each reflection of an object.
        max_rows = feed.padded_count * (MAX_REFLECTIONS if feed.plan.runs_python else 1)
        return rows if _is_padding(rows[max_rows:]) and (values.ndim > 1 or feed.padded_count == 1) else None

    def read(self, run: Run, source: Source, size: tuple[int, ...]) -> Reading | None:
        feed = run.feed
        live = ((tensor, rows) for tensor in source.candidates if (rows := self.raw_rows(run, tensor)) is not None)
        if (found := next(live, None)) is None:
            return None
        tensor, written = found
        boxes = source.format.read(written, size)
        may_have_reflections = feed.plan.runs_python and np.ptp(written[feed.padded_count :], axis=1).any()
        kept = None if may_have_reflections else self._kept(run, tensor)
        if kept is not None and len(kept) <= len(boxes) and len(boxes) >= feed.padded_count:
            kept = np.pad(kept, (0, len(boxes) - len(kept)), constant_values=feed.object_count)
        if kept is not None and len(kept) != len(boxes):
            kept = None
        # Padding rows have no area, and neither do boxes that were clipped away.
        is_real = _have_area(boxes) if _have_area(feed.sample.boxes).all() else np.ones(len(boxes), bool)
        if feed.plan.runs_python and feed.padded_count > feed.object_count:
            is_real[1:] &= (boxes[1:] != boxes[:-1]).any(axis=1)
        rows = np.flatnonzero(is_real if kept is None else is_real & (kept < feed.object_count))
        return Reading(boxes[rows], rows, None if kept is None else kept[rows])

    def _kept(self, run: Run, tensor: Tensor) -> Array | None:
        """Return the input row of each box in a tensor, by applying each gather on the route to the row numbers."""
        entry, selections = self.port.entry, []
        for _ in self.carriers:
            if tensor.node not in self.carriers:
                break
            op = run.feed.plan.program[tensor]
            selects_rows = op.type == "Gather" or (op.type == "GatherV2" and run.read(op.inputs[2]) == 0)
            if selects_rows and (indices := run.read(op.inputs[1])) is not None:
                selections.append(indices.ravel())
            sources = (each for each in self.carriers[tensor.node] if each == entry or each.node in self.carriers)
            tensor = next((each for each in sources if run.raw(each) is not None), entry)
        rows = np.arange(run.feed.padded_count)
        for indices in reversed(selections):
            if indices.max(initial=-1) >= len(rows):
                return None
            rows = rows[indices]
        return rows

    @staticmethod
    def for_patch(patch: Patch) -> Array:
        # A blank image gets the box too, so that a crop around a box is the same in both runs.
        return np.array([patch.corners / (patch.size * 2)])

    def test(self, experiment: Experiment) -> Verdict:
        verdict = BoxFormatSearch(experiment, self).verdict()
        if not verdict.tracking.sources and self.first_columns[1:]:
            del self.first_columns[0]
            return self.test(experiment)
        return verdict

    def assumes_size(self, plan: Plan, size: tuple[int, int]) -> bool:
        constants = Arithmetic(plan.program)
        operands = (tensor for name in self.carriers for tensor in plan.program.ops[name].inputs)
        return any(number in size for tensor in operands for number in constants.numbers(tensor) or ())

    @staticmethod
    def draw(image: Image.Image, step: Step) -> Image.Image:
        pen = ImageDraw.Draw(image)
        for _, box, colour in coloured_boxes(step):
            corners = np.sort(np.reshape(box, (2, 2))[:, ::-1].clip(-1, 2) * np.subtract(image.size, 1), axis=0)
            pen.rectangle(corners.ravel().tolist(), outline=colour, width=2)
        return image

    @staticmethod
    def rotated(values: Array) -> Array:
        return np.asarray(np.abs(values[:, [3, 0, 1, 2]] - [1, 0, 1, 0]))


def coloured_boxes(step: Step) -> list[tuple[int, list[float], str]]:
    """Return each box of a step with its row in the sample, and a colour that stays the same in every step."""
    boxes = [] if step.boxes is None else np.nan_to_num(step.boxes).tolist()
    rows = range(len(boxes)) if step.kept is None else step.kept.tolist()
    return [(row, box, OBJECT_COLOURS[row % len(OBJECT_COLOURS)]) for row, box in zip(rows, boxes, strict=True)]


def _boxes_to_feed(feed: Feed) -> Array:
    boxes: Array = np.zeros((0, 4)) if feed.sample.boxes is None else feed.sample.boxes
    if len(boxes) or not (searches := [op for op in feed.plan.program if op.type in op_types.CROP_SAMPLERS]):
        return boxes
    feed.notes.append(
        "This image has no boxes, so crops that must cover part of a box treat the whole image as the box. "
        "To see the crops that training makes, pass boxes= or a data set with annotations."
    )
    return boxes if all(op.attr("use_image_if_no_bounding_boxes") for op in searches) else np.array([[0, 0, 1, 1]])


def _is_padding(rows: Array) -> bool:
    """Padding rows are equal to each other, even after a step has moved them like boxes."""
    return bool((np.ptp(rows, axis=1) == 0).all() or (rows == rows[0]).all())


def _batch_size(run: Run) -> int:
    images = run.read(run.feed.plan.image.output)
    return len(images) if images is not None and images.ndim == 4 else 1


def _have_area(boxes: Array) -> Array:
    return np.asarray((np.abs(boxes[:, 2:] - boxes[:, :2]) > 1e-7).all(axis=1))
