"""Conversion between the integers that a quantised tensor stores and the real values that they represent."""

from typing import Any, NamedTuple

import numpy as np

from tfexplore.graph.tensors import Array


class Quantization(NamedTuple):
    """The parameters of a quantised tensor, where real = scale × (stored - zero_point).

    There is either one scale and zero point for the whole tensor, or one for each index along `axis`. If they have
    several axes, there is one for each block of the tensor.
    """

    scale: Array
    zero_point: Array
    axis: int

    def real(self, stored: Array) -> Array:
        """Return the real values that the stored integers represent."""
        scale, zero_point = self._broadcast_to(stored)
        return np.asarray((stored - zero_point) * scale, np.float32)

    def real_range(self, dtype: np.dtype[Any]) -> tuple[float, float]:
        """Return the lowest and highest real value that a tensor of this type can represent."""
        extremes = [self.real(np.full(self.scale.shape, end)) for end in (np.iinfo(dtype).min, np.iinfo(dtype).max)]
        return float(extremes[0].min()), float(extremes[1].max())

    def stored(self, real: Array, dtype: np.dtype[Any]) -> Array:
        """Return the nearest integers of type `dtype` that represent the real values."""
        scale, zero_point = self._broadcast_to(real)
        return np.asarray(np.clip(np.rint(real / scale) + zero_point, np.iinfo(dtype).min, np.iinfo(dtype).max), dtype)

    def _broadcast_to(self, values: Array) -> tuple[Array, Array]:
        if self.scale.ndim > 1:
            block = np.ones(np.floor_divide(values.shape, self.scale.shape), np.int8)
            return np.kron(self.scale, block), np.kron(self.zero_point, block)
        # Old converters gave a bias the same axis as its weights, which is out of range for a vector.
        shape = [-1 if axis == min(self.axis, values.ndim - 1) else 1 for axis in range(values.ndim)]
        return self.scale.reshape(shape), self.zero_point.reshape(shape)
