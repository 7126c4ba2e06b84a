"""What a TFLite model says beyond its nodes."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from tfexplore.graph.tensors import Array, Tensor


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


class Address(NamedTuple):
    """Where a tensor or an operator is in the file."""

    subgraph: int
    number: int


@dataclass
class LiteModel:
    data: bytes  # the file
    operators: list[list[str]] = field(default_factory=list)  # each subgraph's nodes, in the order that they run
    tensors: dict[Tensor, Address] = field(default_factory=dict)
    aliases: dict[str, Tensor] = field(default_factory=dict)  # by the names that the file and its signatures give
    file_names: dict[str, str] = field(default_factory=dict)  # of each node's first tensor
    quantization: dict[Tensor, Quantization] = field(default_factory=dict)
    weight_bytes: dict[str, int] = field(default_factory=dict)  # a shared buffer is under its first node only
    unpacked: set[Address] = field(default_factory=set)  # the tensors that are weights made dense, or made float
    custom: set[str] = field(default_factory=set)  # the nodes whose op is not built in
    calls: dict[str, list[int]] = field(default_factory=dict)  # the subgraphs that each loop or branch runs
