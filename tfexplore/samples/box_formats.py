"""The ways in which graphs write a box. Users always give and get (ymin, xmin, ymax, xmax) in 0..1."""

from typing import NamedTuple

import numpy as np

from tfexplore.graph.tensors import Array

# Each row makes one of the format's numbers from ymin, xmin, ymax and xmax.
_ORDERS = {
    "ymin, xmin, ymax, xmax": np.eye(4),
    "xmin, ymin, xmax, ymax": np.eye(4)[[1, 0, 3, 2]],
    "xmin, ymin, width, height": np.array([[0, 1, 0, 0], [1, 0, 0, 0], [0, -1, 0, 1], [-1, 0, 1, 0]]),
    "centre x, centre y, width, height": np.array([[0, 0.5, 0, 0.5], [0.5, 0, 0.5, 0], [0, -1, 0, 1], [-1, 0, 1, 0]]),
}
Size = tuple[int, ...]  # height and width


class BoxFormat(NamedTuple):
    order: str
    in_pixels: bool

    def __str__(self) -> str:
        return f"({self.order}) in {'pixels' if self.in_pixels else '0..1'}"

    def written(self, boxes: Array, size: Size) -> Array:
        return boxes if self == USUAL else np.asarray((boxes * self._scale(size)) @ _ORDERS[self.order].T)

    def read(self, values: Array, size: Size) -> Array:
        if self == USUAL:
            return values
        return np.asarray(values @ np.linalg.inv(_ORDERS[self.order]).T / self._scale(size), np.float32)

    def _scale(self, size: Size) -> Array:
        return np.maximum(size * 2, 1) if self.in_pixels else np.ones(4)


FORMATS = [BoxFormat(order, in_pixels) for in_pixels in (False, True) for order in _ORDERS]
USUAL = FORMATS[0]


def mirrored(boxes: Array, left_right: bool) -> Array:
    axis, flipped = int(left_right), boxes.copy()
    flipped[:, [axis, axis + 2]] = 1 - boxes[:, [axis + 2, axis]]
    return flipped


def are_plausible(boxes: Array) -> bool:
    """A crop that does not clip leaves boxes hanging over the edge, but never this far, nor inside out."""
    return bool((np.abs(boxes).min(axis=1) < 3).all() and (boxes[:, :2] <= boxes[:, 2:] + 1e-3).all())
