"""Parses YOLO labels. A line has a class, and then a centred box, a polygon, or a box with keypoints."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tfexplore.errors import TfExploreError
from tfexplore.graph.tensors import Array
from tfexplore.samples.keypoint_formats import labelled_points
from tfexplore.samples.readers.yolo.config import Config

_NUMBER = r"[-+]?[\d.]+(e[-+]?\d+)?"
_LABEL_LINE = re.compile(rf"{_NUMBER}( {_NUMBER}){{4,}}", re.IGNORECASE)
_MAX_OVERHANG = 0.01  # Exporters round the values.
_MIN_KEYPOINT_SPREAD = 0.3  # Keypoints spread over their box, whereas a small polygon may lie anywhere inside one.


class Line(NamedTuple):
    text: str
    where: str

    @property
    def fields(self) -> list[str]:
        has_decimal_commas = "." not in self.text and re.search(r"\d[\s;]", self.text)
        text = re.sub(r"(?<=\d),(?=\d)", ".", self.text) if has_decimal_commas else self.text
        return re.findall(r"[^\s,;]+", text)

    @property
    def is_valid(self) -> bool:
        return bool(_LABEL_LINE.fullmatch(" ".join(self.fields))) and all(
            each.count(".") <= 1 and each.strip("+-.") for each in self.fields
        )

    @property
    def numbers(self) -> Array:
        return np.array(self.fields, float)

    def error(self, problem: str) -> TfExploreError:
        return TfExploreError(f"In {self.where}, {self.text[:60]!r} {problem}")


def read_lines(text: str, file: object) -> list[Line]:
    lines = (Line(line.strip(), f"line {number} of {file}") for number, line in enumerate(text.splitlines(), 1))
    return [line for line in lines if line.fields and not line.text.startswith("#")]


def is_label_text(text: str) -> bool:
    return any(line.is_valid and line.numbers[0].is_integer() for line in read_lines(text, "")[:1])


class Labelled(NamedTuple):
    label: int
    box: Array
    keypoints: Array | None


class Layout(NamedTuple):
    """What follows the class on each line of a data set."""

    keypoint_shape: tuple[int, int] | None = None  # The number of keypoints, and of values for each.
    extra_columns: int = 0  # The number of values after a box that are ignored, such as a score and a track id.
    flip_indices: tuple[int, ...] = ()

    @property
    def notes(self) -> list[str]:
        return (
            ["The values after each box were ignored. They may be scores or track ids."] if self.extra_columns else []
        )

    def parse(self, line: Line) -> Labelled:
        if not line.is_valid:
            raise line.error("must be a class followed by a box or a polygon.")
        label, values = line.numbers[0], line.numbers[1:]
        if self.keypoint_shape and len(values) not in (4, count := 4 + np.prod(self.keypoint_shape)):
            raise line.error(f"must have {count} values after the class, for a box and its keypoints. Check kpt_shape.")
        is_polygon = not self.keypoint_shape and len(values) >= 6 and len(values) != 4 + self.extra_columns
        if is_polygon and len(values) % 2:
            raise line.error("is neither a box nor a polygon. If it has keypoints, add kpt_shape to the data.yaml.")
        values = values if is_polygon else values[:4]
        if not (label.is_integer() and 0 <= label < 2**31 and (np.abs(values - 0.5) <= 0.5 + _MAX_OVERHANG).all()):
            raise line.error(
                "must be an integer class and a box in 0..1. If the box is in pixels, divide its values by the image's "
                "width and height."
            )
        corners = values.reshape(-1, 2) if is_polygon else _corners(values)
        box = np.concatenate([corners.min(axis=0)[::-1], corners.max(axis=0)[::-1]]).clip(0, 1)
        return Labelled(int(label), box, self._keypoints(line.numbers[5:]))

    def _keypoints(self, values: Array) -> Array | None:
        if not self.keypoint_shape:
            return None
        return labelled_points(values.reshape(self.keypoint_shape) if len(values) else np.zeros(self.keypoint_shape))


def _corners(values: Array) -> Array:
    return np.asarray(values[:2] + np.outer([-0.5, 0.5], values[2:4]))


def detect_layout(lines: Sequence[Line], config: Config | None) -> Layout:
    """Decide from the data.yaml, or else from some lines, since one line alone can often be read in several ways."""
    if config and config.keypoint_shape:
        return Layout(config.keypoint_shape, flip_indices=config.flip_indices)
    rows = [line.numbers[1:] for line in lines if line.is_valid]
    counts = {len(row) for row in rows}
    if len(counts) != 1 or (extra := counts.pop() - 4) == 0:
        return Layout(extra_columns=int(any(len(row) == 5 for row in rows)))
    table = np.array(rows)
    if extra == 1 or (extra == 2 and (table[:, -1] % 1 == 0).all() and (table[:, -1] >= 1).all()):
        return Layout(extra_columns=extra)
    if extra % 3 == 0 and np.isin(table[:, 6::3], (0, 1, 2)).all():
        return Layout((extra // 3, 3))
    if not config and extra % 2 == 0 and all(map(_could_be_keypoints, table)):
        raise lines[0].error(
            "could be a polygon, or a box with keypoints. Pass a data.yaml, which must have kpt_shape for keypoints."
        )
    return Layout()


def _could_be_keypoints(values: Array) -> bool:
    (low, high), points = _corners(values), values[4:].reshape(-1, 2)
    points = points[points.any(axis=1)]
    is_in_image = (low >= -_MAX_OVERHANG).all() and (high <= 1 + _MAX_OVERHANG).all()
    is_in_box = ((points >= low - _MAX_OVERHANG) & (points <= high + _MAX_OVERHANG)).all()
    is_spread = len(points) < 2 or (np.ptp(points, axis=0) >= _MIN_KEYPOINT_SPREAD * (high - low)).any()
    return bool(is_in_image and is_in_box and is_spread)
