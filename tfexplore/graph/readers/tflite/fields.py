"""Reads the fields of a flatbuffer's tables, whose lengths a damaged file may overstate."""

from functools import cache
from typing import Any

import numpy as np
import tflite

from tfexplore import limits
from tfexplore.graph.tensors import Array

_NEWER_TYPES = {19: "int2", 20: "uint4"}  # than the schema that we read with


def items(table: Any, field: str) -> list[Any]:
    count = getattr(table, f"{field}Length")()
    if count > limits.INLINED_OPS:
        raise ValueError(count)
    return [getattr(table, field)(index) for index in range(count)]


def array(table: Any, field: str) -> Array:
    return np.asarray(getattr(table, f"{field}AsNumpy")() if getattr(table, f"{field}Length")() else [])


def text(value: bytes | None) -> str:
    return (value or b"").decode(errors="replace")


@cache
def enum_name(enum: type, number: int) -> str:
    return next((name for name, value in vars(enum).items() if value == number and name[0] != "_"), str(number))


def type_name(tensor: Any) -> str:
    return _NEWER_TYPES.get(tensor.Type()) or enum_name(tflite.TensorType, tensor.Type()).lower()
