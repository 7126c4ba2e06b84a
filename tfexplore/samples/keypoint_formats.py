"""The keypoint formats that graphs and data sets use. The public API always uses (y, x) in 0..1."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tfexplore.graph.tensors import Array
from tfexplore.samples.box_formats import Size

_MAX_RELATIVE_VALUE = 2  # Larger values must be pixels.
_MAX_OVERHANG = 0.1  # as a fraction of the image's size
_MIN_VALID_SHARE = 0.9
_SIDES = {"left": "right", "right": "left", "l": "r", "r": "l"}


class PointFormat(NamedTuple):
    order: str  # "yx" or "xy"
    extent: tuple[float, float] | None  # the values at the two edges of the image, or None for pixels

    @property
    def in_pixels(self) -> bool:
        return self.extent is None

    def __str__(self) -> str:
        unit = "{:g}..{:g}".format(*self.extent) if self.extent else "pixels"
        return f"({', '.join(self.order)}) in {unit}"

    def written(self, points: Array, size: Size) -> Array:
        """Convert points from the public format to this format."""
        origin, scale = self._origin_and_scale(size)
        return self._ordered(points * scale + origin)

    def read(self, values: Array, size: Size) -> Array:
        """Convert points from this format to the public format."""
        origin, scale = self._origin_and_scale(size)
        return np.asarray((self._ordered(values) - origin) / scale, np.float32)

    def is_plausible_for(self, values: Array, size: Size | None) -> bool:
        """Return whether the rows are plausible points in this format. A `size` of None allows any image size."""
        if self.in_pixels != bool(np.abs(values).max() > _MAX_RELATIVE_VALUE):
            return False
        is_inside = (np.abs(self.read(values, size or (10**6, 10**6)) - 0.5) < 0.5 + _MAX_OVERHANG).all(axis=1)
        return bool(is_inside.mean() > _MIN_VALID_SHARE)

    def _ordered(self, values: Array) -> Array:
        return values if self.order == "yx" else values[..., ::-1]

    def _origin_and_scale(self, size: Size) -> tuple[float, Array]:
        return (self.extent[0], np.diff(self.extent)) if self.extent else (0, np.maximum(size, 1))


FORMATS = [PointFormat(order, extent) for extent in ((0, 1), None, (-1, 1), (-0.5, 0.5)) for order in ("yx", "xy")]


def labelled_points(values: Array) -> Array:
    """Convert rows of (x, y) or (x, y, visibility) to (y, x). A point with visibility 0, or at (0, 0), becomes NaN."""
    is_labelled = values[:, 2:] > 0 if values.shape[1] == 3 else values.max(axis=1, keepdims=True) > 0
    return np.where(is_labelled, values[:, 1::-1], np.nan)


def flip_indices_of(names: Sequence[object]) -> tuple[int, ...]:
    """Pair names such as left_eye and right_eye, or LShoulder and RShoulder. Return () if there is no pair."""
    words = [tuple(map(str.lower, re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", str(name)))) for name in names]
    mirrored = [tuple(_SIDES.get(word, word) for word in name) for name in words]
    indices = tuple(words.index(name) if name in words and name != words[i] else i for i, name in enumerate(mirrored))
    return indices if indices != tuple(range(len(names))) else ()
