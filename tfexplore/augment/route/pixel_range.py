"""Infers whether a graph expects float pixels in 0..1 or 0..255, from its data or its first constant."""

import numpy as np

from tfexplore.augment.route.route import Route
from tfexplore.graph import op_types
from tfexplore.graph.tensors import Array, Tensor
from tfexplore.program.distributions import sweep

_RANGE_CHANGE = 100  # A factor this large, such as 127.5 or 255, converts between ranges. Augmentations use less.


def expected_white(route: Route, example: Array | None) -> float:
    if not route.entry.dtype.startswith("float"):
        return 65535.0 if route.entry.dtype == "uint16" else 255.0
    if route.entry.decoded:
        return 1.0
    if example is not None and example.size and 0 <= example.min() < example.max() <= 255:
        return 1.0 if example.max() <= 1 else 255.0
    for op in route.ops:
        if op.type == "RGBToHSV":
            break  # Later constants apply to hues, not to pixels.
        settings = route.settings(op) if op.type in op_types.ELEMENTWISE or op.type == "ClipByValue" else []
        size = _magnitude(settings[-1], route) if settings else 0.0
        if size and (op.type == "Mul" or op.type in op_types.DIVISIONS):
            factor = size if op.type == "Mul" else 1 / size
            if not 1 / _RANGE_CHANGE < factor < _RANGE_CHANGE:
                return 1.0 if factor > 1 else 255.0
        elif size:
            return 1.0 if size <= 1 else 255.0
    return 255.0


def _magnitude(tensor: Tensor, route: Route) -> float:
    variates = route.constants.variates(tensor)
    swept = sweep(variates[0], route.constants, points=100) if len(variates) == 1 else None
    value = (swept.arithmetic if swept else route.constants).value(tensor)
    return 0.0 if value is None else float(np.abs(value).max(initial=0))
