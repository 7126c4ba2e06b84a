"""The box formats that graphs use. The public API always uses (ymin, xmin, ymax, xmax) in 0..1."""

from typing import NamedTuple

import numpy as np

from tfexplore.errors import unknown_name
from tfexplore.graph.tensors import Array

# Each row of a matrix computes one of the format's four numbers from ymin, xmin, ymax and xmax.
_Y, _X, _HEIGHT, _WIDTH = [0.5, 0, 0.5, 0], [0, 0.5, 0, 0.5], [-1, 0, 1, 0], [0, -1, 0, 1]
_ORDERS = {
    "yxyx": np.eye(4),
    "xyxy": np.eye(4)[[1, 0, 3, 2]],
    "xywh": np.array([[0, 1, 0, 0], [1, 0, 0, 0], _WIDTH, _HEIGHT]),
    "center_xywh": np.array([_X, _Y, _WIDTH, _HEIGHT]),
    "center_yxhw": np.array([_Y, _X, _HEIGHT, _WIDTH]),
}
_INVERSES = {order: np.linalg.inv(matrix) for order, matrix in _ORDERS.items()}

# These limits are loose, because boxes may extend past the edge of the image, and a few rows may be invalid.
_MAX_RELATIVE_VALUE = 2  # Larger values must be pixels.
_MAX_OVERHANG = 0.25  # as a fraction of the image's size
_MIN_VALID_SHARE = 0.9

Size = tuple[int, ...]  # height and width


class BoxFormat(NamedTuple):
    order: str
    in_pixels: bool

    def __str__(self) -> str:
        """Return the name that Keras uses for this format."""
        return self.order if self.in_pixels else f"rel_{self.order}"

    def written(self, boxes: Array, size: Size) -> Array:
        """Convert boxes from the public format to this format."""
        return boxes if self == DEFAULT_FORMAT else np.asarray((boxes * self._scale(size)) @ _ORDERS[self.order].T)

    def read(self, values: Array, size: Size) -> Array:
        """Convert boxes from this format to the public format."""
        if self == DEFAULT_FORMAT:
            return values
        return np.asarray(values @ _INVERSES[self.order].T / self._scale(size), np.float32)

    def is_plausible_for(self, values: Array, size: Size | None) -> bool:
        """Return whether the rows are plausible boxes in this format. A `size` of None allows any image size."""
        if self.in_pixels != bool(np.abs(values).max() > _MAX_RELATIVE_VALUE):
            return False
        boxes = self.read(values.astype(float), size or (10**6, 10**6))
        is_ordered = (boxes[:, :2] <= boxes[:, 2:]).all(axis=1)
        is_inside = (np.abs(boxes - 0.5) < 0.5 + _MAX_OVERHANG).all(axis=1)
        return bool((is_ordered & is_inside).mean() > _MIN_VALID_SHARE)

    def _scale(self, size: Size) -> Array:
        return np.maximum(size * 2, 1) if self.in_pixels else np.ones(4)


FORMATS = [BoxFormat(order, in_pixels) for order in _ORDERS for in_pixels in (False, True)]
DEFAULT_FORMAT = FORMATS[0]


def box_format_named(name: object) -> BoxFormat:
    known = {str(box_format): box_format for box_format in FORMATS}
    if str(name).lower() not in known:
        raise unknown_name("box format", name, known)
    return known[str(name).lower()]
