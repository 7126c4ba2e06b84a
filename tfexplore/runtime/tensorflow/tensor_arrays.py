"""Implements TensorFlow 1's TensorArray ops, whose kernels need a Session. The flow value holds the elements."""

import re
from collections.abc import Sequence

import tensorflow as tf

from tfexplore.runtime.tensorflow.kernels import Kernel, Value

Elements = dict[int, Value]


def _create(inputs: Sequence[Value]) -> list[Value]:
    return [inputs[0], {}]


def _write(inputs: Sequence[Value]) -> list[Elements]:
    _, index, value, elements = inputs
    return [elements | {int(index): value}]


def _scatter(inputs: Sequence[Value]) -> list[Elements]:
    _, indices, values, elements = inputs
    return [elements | dict(zip(indices.numpy().tolist(), tf.unstack(values), strict=True))]


def _read(inputs: Sequence[Value]) -> list[Value]:
    _, index, elements = inputs
    return [_element(elements, int(index))]


def _gather(inputs: Sequence[Value]) -> list[Value]:
    _, indices, elements = inputs
    return [tf.stack([_element(elements, index) for index in indices.numpy().tolist()])]


def _size(inputs: Sequence[Value]) -> list[Value]:
    size, elements = inputs
    return [tf.constant(max(int(size), max(elements, default=-1) + 1))]


def _element(elements: Elements, index: int) -> Value:
    if index not in elements:
        raise IndexError(f"element {index} of a TensorArray was never written")
    return elements[index]


_KERNELS: dict[str, Kernel] = {
    "": _create,
    "Write": _write,
    "Scatter": _scatter,
    "Read": _read,
    "Gather": _gather,
    "Size": _size,
}


def tensor_array_kernel(op_type: str) -> Kernel | None:
    match = re.fullmatch(r"TensorArray(\w*?)(V\d)?", op_type)
    return _KERNELS.get(match[1]) if match else None
