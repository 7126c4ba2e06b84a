"""A TFLite constant as a TensorProto: unpacked, made dense, or split into its strings."""

import math
import struct
from itertools import pairwise
from typing import Any

import numpy as np
import tflite

from tfexplore import limits
from tfexplore.graph.readers.tflite.fields import array, enum_name, items, type_name
from tfexplore.graph.tensors import DTYPE_NUMBERS, Array, numpy_dtype
from tfexplore.protos.messages import TensorProto, TensorShapeProto

_PACKED_BITS = {"int4": 4, "uint4": 4, "int2": 2}


def fill(value: TensorProto, tensor: Any, content: bytes) -> None:
    """`value` has its type already, which changes if NumPy has no such type."""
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
    """The lowest bits of a byte come first."""
    bits = _PACKED_BITS[name]
    shifts = np.arange(8 - bits, -1, -bits, dtype=np.uint8)
    highest = (np.frombuffer(content, np.uint8)[:, None] << shifts).ravel()
    return np.asarray((highest if name.startswith("u") else highest.view(np.int8)) >> (8 - bits), np.int8)


def _dense(values: Array, shape: list[int], sparsity: Any) -> Array:
    """Each level of the traversal either has every place along its axis, or lists the places for each parent."""
    if math.prod(shape) * values.itemsize > limits.CONSTANT_BYTES:
        raise ValueError(shape)
    order, levels = items(sparsity, "TraversalOrder"), items(sparsity, "DimMetadata")
    places: list[Array] = []
    for level in levels:
        parents = len(places[0]) if places else 1
        if level.Format() == tflite.DimensionType.DENSE:
            if parents * level.DenseSize() > math.prod(shape):
                raise ValueError(level.DenseSize())
            counts, own = np.full(parents, level.DenseSize()), np.tile(np.arange(level.DenseSize()), parents)
        else:
            counts, own = np.diff(_indices(level, "ArraySegments")), _indices(level, "ArrayIndices")
            if counts.sum() != len(own) or counts.min(initial=0) < 0:
                raise ValueError(counts)
        places = [*(np.repeat(earlier, counts) for earlier in places), own]
    by_axis = dict(zip(order, places, strict=True))
    for block, axis in enumerate(items(sparsity, "BlockMap"), start=len(shape)):
        by_axis[axis] = by_axis[axis] * levels[order.index(block)].DenseSize() + by_axis[block]
    dense = np.zeros(shape, values.dtype)
    dense[tuple(by_axis[axis] for axis in range(len(shape)))] = values[: len(places[0])]
    return dense


def _indices(level: Any, field: str) -> Array:
    vector = getattr(tflite, enum_name(tflite.SparseIndexVector, getattr(level, f"{field}Type")()))()
    table = getattr(level, field)()
    vector.Init(table.Bytes, table.Pos)
    return array(vector, "Values").astype(np.int64)
