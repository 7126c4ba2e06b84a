"""Converts between the integers that a quantised tensor stores and the real values that they represent."""

from typing import Any, NamedTuple

import numpy as np

from tfexplore.graph.tensors import Array


class Quantization(NamedTuple):
    """real = scale × (stored - zero_point), with one of each for the whole tensor or for each place along an axis."""

    scale: Array
    zero_point: Array
    axis: int

    def real(self, stored: Array) -> Array:
        scale, zero_point = self._spread_over(stored)
        return np.asarray((stored - zero_point) * scale, np.float32)

    def stored(self, real: Array, dtype: np.dtype[Any]) -> Array:
        scale, zero_point = self._spread_over(real)
        return np.asarray(np.clip(np.rint(real / scale) + zero_point, np.iinfo(dtype).min, np.iinfo(dtype).max), dtype)

    def _spread_over(self, values: Array) -> tuple[Array, Array]:
        # Old converters left a bias with the axis of its weights.
        shape = [-1 if axis == min(self.axis, values.ndim - 1) else 1 for axis in range(values.ndim)]
        return self.scale.reshape(shape), self.zero_point.reshape(shape)
