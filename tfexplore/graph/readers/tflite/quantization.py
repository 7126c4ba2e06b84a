"""Reads the scales and zero points of a TFLite tensor: for the whole tensor, for each channel, or for each block."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tfexplore.graph.quantization import Quantization
from tfexplore.graph.readers.tflite.fields import items, schema, type_name
from tfexplore.graph.tensors import Array, numpy_dtype


def read_quantization(tensor: Any, subgraph: Any, content: Callable[[Any], bytes]) -> Quantization | None:
    """Return None if the tensor is not quantised, or is quantised in a way that we do not know."""
    parameters, shape = tensor.Quantization(), items(tensor, "Shape")
    if parameters is None:
        return None
    if parameters.DetailsType() == schema.QuantizationDetails.BlockwiseQuantization:
        blocks = schema.QuantizationDetailsCreator(parameters.DetailsType(), parameters.Details())
        return _blockwise(blocks, shape, lambda index: _values(subgraph.Tensors(index), content))
    # LiteRT ignores a scale on a tensor that does not hold integers.
    if not parameters.ScaleLength() or "int" not in type_name(tensor):
        return None
    scale, axis = parameters.ScaleAsNumpy(), parameters.QuantizedDimension()
    if len(scale) > 1 and len(scale) != shape[min(axis, len(shape) - 1)]:
        raise ValueError(scale)
    return Quantization(scale, np.resize(parameters.ZeroPointAsNumpy(), len(scale)).astype(np.int64), axis)


def _blockwise(blocks: Any, shape: list[int], values_of: Callable[[int], Array]) -> Quantization | None:
    """The scales and zero points are in other tensors. By default, a block is a run along the last axis."""
    block = [1] * (len(shape) - 1) + [blocks.blockSize] if blocks.blockShape is None else blocks.blockShape.tolist()
    if (
        len(shape) < 2
        or blocks.scales < 0
        or any(side < 1 or size % side for size, side in zip(shape, block, strict=True))
    ):
        return None
    grid = [size // side for size, side in zip(shape, block, strict=True)]
    scale = values_of(blocks.scales).astype(np.float32)
    # A writer that leaves the field out points at tensor 0, which is usually an input and has no values.
    zero_point = values_of(blocks.zeroPoints) if blocks.zeroPoints >= 0 else np.zeros(0)
    if scale.size != math.prod(grid) or zero_point.size not in (0, scale.size):
        return None
    return Quantization(scale.reshape(grid), np.resize(zero_point, grid).astype(np.int64), len(shape) - 1)


def _values(tensor: Any, content: Callable[[Any], bytes]) -> Array:
    return np.frombuffer(content(tensor), numpy_dtype(type_name(tensor)) or np.uint8)
