"""Keypoints, such as the joints of a pose or the landmarks of a face."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from PIL import Image, ImageDraw

from tfexplore.augment.annotations.base import OBJECT_COLOURS, Reading, Search
from tfexplore.augment.annotations.experiment import Run
from tfexplore.augment.annotations.feed import Feed, Source
from tfexplore.augment.annotations.format_search import Coordinates, Form
from tfexplore.augment.annotations.keypoint_inputs import WIDTHS, find_keypoint_input
from tfexplore.augment.annotations.patch import Match, Patch, Regions, touches_border
from tfexplore.augment.model import KEYPOINTS
from tfexplore.augment.route.side_inputs import port_between
from tfexplore.augment.trace import Step
from tfexplore.graph.tensors import Array, Shape, Tensor
from tfexplore.samples.keypoint_formats import FORMATS

_TEST_POINTS = 4  # The number of points on the test patch, if the graph takes any number.
_RING_RADIUS = 0.3  # The test points lie on a ring around the patch's centre. This is a share of the patch's size.
_DOT_RADIUS = 3


@dataclass
class Keypoints(Coordinates):
    shape: Shape  # of one image's points: optionally the objects, then the points, and then the width of a row
    is_flat: bool  # The graph takes the rows as one vector.
    visibility: float  # the value that marks a visible point

    name = KEYPOINTS
    misaligned_rule = "keypoints-adrift"
    misaligned_remedy = "Move the keypoints in the same step as the image, with the same random values and direction."
    all_formats, public_format = FORMATS, "(y, x)"
    is_read_in_audits = True

    @classmethod
    def find(cls, search: Search) -> Self | None:
        inputs = search.side_inputs
        if (found := find_keypoint_input(inputs, search.examples, search.taken)) is None:
            return None
        carriers = inputs.carriers(found.entry, inputs.results_from(found.entry))
        ends = [*reversed(inputs.settled(carriers)), found.entry]
        port = port_between(found.entry, ends[0], inputs.program)
        if port.shape is None and not port.is_ragged:
            port = port._replace(shape=(None, *found.shape) if "N" in inputs.route.port.layout else found.shape)
        form = Form(found.formats, False, found.is_guess, False, inputs.final_among(ends))
        return cls(port, ends, carriers, form, found.shape, found.is_flat, found.visibility)

    def feed(self, feed: Feed) -> None:
        points = self._fitted_points(feed)
        feed.row_counts[self.name] = points.size // 2
        if feed.sample.keypoints is not None:
            feed.fitted[self.name] = points.reshape(-1, 2)
        rows = (feed.tracking(self.name).format or FORMATS[0]).written(points, feed.image.shape[:2])
        if self.shape[-1] == 3:
            rows = np.concatenate([np.nan_to_num(rows), np.isfinite(rows[..., :1]) * self.visibility], axis=-1)
        if feed.sample.keypoints is None or "int" in self.port.dtype:
            rows = np.rint(np.nan_to_num(rows))
        feed.add_rows(self.port, rows.ravel() if self.is_flat else rows)

    def _fitted_points(self, feed: Feed) -> Array:
        """Return the sample's points, cut or padded with NaN to the counts that the graph takes."""
        given = np.zeros((0, 2)) if feed.sample.keypoints is None else feed.sample.keypoints
        if len(self.shape) == 2:
            counts: tuple[int, ...] = (self.shape[0] or max(1, len(given)),)
        else:
            per_object = self.shape[1] or max(1, len(given) // max(1, feed.object_count))
            counts = self.shape[0] or feed.padded_count or max(1, math.ceil(len(given) / per_object)), per_object
        points = np.full((math.prod(counts), 2), np.nan, np.float32)
        points[: len(given)] = given[: len(points)]
        if len(given) > len(points):
            feed.notes.append(f"The graph takes {len(points)} keypoints, so only the first {len(points)} are used.")
        return points.reshape(*counts, 2)

    def raw_rows(self, run: Run, tensor: Tensor) -> Array | None:
        values, count = run.read(tensor), run.feed.row_counts[self.name]
        if values is None or values.dtype.kind not in "fi" or not values.ndim:
            return None
        last = values.shape[-1]
        width = last if last in WIDTHS and values.ndim > 1 else last / count
        if width not in WIDTHS:
            return None
        rows = values.reshape(-1, int(width))[:count].astype(np.float32)  # The first image of a batch comes first.
        return rows if width == 2 else np.where(rows[:, 2:] > 0, rows[:, :2], np.nan)

    def read(self, run: Run, source: Source, size: tuple[int, ...]) -> Reading | None:
        live = (rows for tensor in source.candidates if (rows := self.raw_rows(run, tensor)) is not None)
        return next((Reading(source.format.read(rows, size)) for rows in live), None)

    def for_patch(self, patch: Patch) -> Array:
        count, corners = self.shape[-2] or _TEST_POINTS, (patch.corners / (patch.size * 2)).reshape(2, 2)
        angles = np.arange(count) * 2 * np.pi / count
        ring = np.column_stack([np.sin(angles), np.cos(angles)]) * _RING_RADIUS * (count > 1)
        return np.asarray(corners.mean(axis=0) + ring * np.diff(corners, axis=0))

    @staticmethod
    def match(rows: Array, regions: Regions, may_be_hidden: bool) -> Match | None:
        """Compare the centre of the points with that of the patch. This does not depend on the order of the points."""
        points = rows[np.isfinite(rows).all(axis=1)]
        if not len(points) or not len(regions.boxes):
            return None
        centre, centres = points.mean(axis=0), (regions.boxes[:, :2] + regions.boxes[:, 2:]) / 2
        nearest = np.abs(centres - centre).max(axis=1).argmin()
        region, distance = regions.boxes[nearest], np.abs(centres[nearest] - centre)
        size = region[2:] - region[:2]
        if may_be_hidden or touches_border(region):
            # Points outside the image may have been clipped or dropped, so only the visible ones are evidence.
            visible = points[((points > regions.pixel) & (points < 1 - regions.pixel)).all(axis=1)]
            is_off = (np.abs(visible - centres[nearest]) > size / 2 + regions.slack(region)).any(axis=1)
            return Match(0.0, False) if len(visible) == len(points) and is_off.all() and not may_be_hidden else None
        return Match(float(max(0, 1 - (distance / size).sum())), bool((distance <= regions.slack(region)).all()))

    @staticmethod
    def draw(image: Image.Image, step: Step) -> Image.Image:
        pen = ImageDraw.Draw(image)
        for index, (y, x) in enumerate(() if step.keypoints is None else step.keypoints * image.size[::-1]):
            if 0 <= x <= image.width and 0 <= y <= image.height:
                bounds = [x - _DOT_RADIUS, y - _DOT_RADIUS, x + _DOT_RADIUS, y + _DOT_RADIUS]
                pen.ellipse(bounds, OBJECT_COLOURS[index % len(OBJECT_COLOURS)], outline="black")
        return image

    @staticmethod
    def rotated(values: Array) -> Array:
        return np.asarray(values[:, ::-1] * [-1, 1] + [1, 0])
