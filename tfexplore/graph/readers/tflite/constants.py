"""Conversion of TFLite constants, including packed, sparse and string constants, to TensorProto messages."""

import math
import struct
from itertools import pairwise
from typing import Any

import numpy as np

from tfexplore import limits
from tfexplore.graph.readers.tflite.fields import items, schema, type_name
from tfexplore.graph.tensors import DTYPE_NUMBERS, Array, numpy_dtype
from tfexplore.protos.messages import TensorProto, TensorShapeProto

_PACKED_BITS = {"int4": 4, "uint4": 4, "int2": 2}


def fill(value: TensorProto, tensor: Any, content: bytes) -> None:
    """Copy a constant's shape and content into `value`.

    The type of `value` must be set already. It is changed to int8 for 2-bit and 4-bit integers, which NumPy lacks.
    """
    name, shape = type_name(tensor), items(tensor, "Shape")
    value.tensor_shape.CopyFrom(TensorShapeProto(dim=[{"size": size} for size in shape]))
    if not content:
        return
    if name == "string":
        count = struct.unpack_from("<i", content)[0]
        offsets = struct.unpack_from(f"<{count + 1}i", content, 4)
        value.string_val.extend(content[start:end] for start, end in pairwise(offsets))
        return
    if name in _PACKED_BITS:
        value.dtype, values = DTYPE_NUMBERS["int8"], _unpacked(content, name)
        content, name = (values if tensor.Sparsity() else values[: math.prod(shape)]).tobytes(), "int8"
    if tensor.Sparsity():
        content = _dense(np.frombuffer(content, numpy_dtype(name)), shape, tensor.Sparsity()).tobytes()
    value.tensor_content = content


def _unpacked(content: bytes, name: str) -> Array:
    """Unpack 2-bit or 4-bit integers to int8. In each byte, the first value is in the lowest bits."""
    bits = _PACKED_BITS[name]
    shifts = np.arange(8 - bits, -1, -bits, dtype=np.uint8)
    highest = (np.frombuffer(content, np.uint8)[:, None] << shifts).ravel()
    return np.asarray((highest if name.startswith("u") else highest.view(np.int8)) >> (8 - bits), np.int8)


def _dense(values: Array, shape: list[int], sparsity: Any) -> Array:
    """Return a sparse constant as a dense array.

    The format has one level per axis. A dense level includes every index along its axis, and a sparse level lists the
    indices for each entry of the level above.
    """
    if math.prod(shape) * values.itemsize > limits.CONSTANT_BYTES:
        raise ValueError(shape)
    order, levels = items(sparsity, "TraversalOrder"), items(sparsity, "DimMetadata")
    coordinates: list[Array] = []
    for level in levels:
        parents = len(coordinates[0]) if coordinates else 1
        if level.Format() == schema.DimensionType.DENSE:
            if parents * level.DenseSize() > math.prod(shape):
                raise ValueError(level.DenseSize())
            counts, indices = np.full(parents, level.DenseSize()), np.tile(np.arange(level.DenseSize()), parents)
        else:
            counts = np.diff(_index_vector(level.ArraySegmentsType(), level.ArraySegments()))
            indices = _index_vector(level.ArrayIndicesType(), level.ArrayIndices())
            if counts.sum() != len(indices) or counts.min(initial=0) < 0:
                raise ValueError(counts)
        coordinates = [*(np.repeat(earlier, counts) for earlier in coordinates), indices]
    by_axis = dict(zip(order, coordinates, strict=True))
    for block, axis in enumerate(items(sparsity, "BlockMap"), start=len(shape)):
        by_axis[axis] = by_axis[axis] * levels[order.index(block)].DenseSize() + by_axis[block]
    dense = np.zeros(shape, values.dtype)
    dense[tuple(by_axis[axis] for axis in range(len(shape)))] = values[: len(coordinates[0])]
    return dense


def _index_vector(vector_type: int, table: Any) -> Array:
    return np.asarray(schema.SparseIndexVectorCreator(vector_type, table).values, np.int64)
