"""Conversion of data types, shapes, tensors and attributes between protobuf messages and Python or NumPy values."""

import math
from itertools import accumulate, pairwise
from typing import Any, NamedTuple, TypeAlias

import ml_dtypes
import numpy as np
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from tfexplore import limits, protos
from tfexplore.errors import TfExploreError
from tfexplore.protos.messages import AttrValue, TensorProto, TensorShapeProto, VariantTensorDataProto
from tfexplore.utils.formatting import format_si, shape_text

Array: TypeAlias = NDArray[Any]
Shape: TypeAlias = tuple[int | None, ...]


class Tensor(NamedTuple):
    """One output of a node."""

    node: str
    port: int = 0

    @classmethod
    def named(cls, name: str) -> "Tensor":
        """Parse a name of the form "node" or "node:port"."""
        node, colon, port = name.rpartition(":")
        return cls(node, int(port)) if colon and port.isdecimal() else cls(name)

    def __str__(self) -> str:
        return f"{self.node}:{self.port}"


_REFERENCE_OFFSET = 100  # DT_FLOAT_REF is DT_FLOAT + 100, and so on for the other types.
_SPELLINGS = {"float": "float32", "double": "float64", "half": "float16"}
_DATA_TYPE: Any = TensorProto.DESCRIPTOR.fields_by_name["dtype"].enum_type
_TENSORFLOW_NAMES = {value.number: value.name.removeprefix("DT_").lower() for value in _DATA_TYPE.values}
_DTYPE_NAMES = {number: _SPELLINGS.get(name, name) for number, name in _TENSORFLOW_NAMES.items()}
DTYPE_NUMBERS = {name: number for number, name in _DTYPE_NAMES.items()}

# For each type, the TensorProto field that lists the values when they are not packed into tensor_content.
_VALUE_FIELDS = {
    "float32": "float_val",
    "float64": "double_val",
    "float16": "half_val",
    "bfloat16": "half_val",
    "complex64": "scomplex_val",
    "complex128": "dcomplex_val",
    "int64": "int64_val",
    "uint32": "uint32_val",
    "uint64": "uint64_val",
    "bool": "bool_val",
    "string": "string_val",
} | dict.fromkeys(["int8", "int16", "int32", "uint8", "uint16"], "int_val")


def dtype_name(number: int) -> str:
    return _DTYPE_NAMES.get(number % _REFERENCE_OFFSET, f"type {number}")


def numpy_dtype(name: str) -> np.dtype[Any] | None:
    """Return the NumPy type for a TensorFlow type, or None if there is none. Quantised types map to integers."""
    name = name.removeprefix("q")
    if name not in _VALUE_FIELDS:
        return None
    special: dict[str, Any] = {"string": object, "bfloat16": ml_dtypes.bfloat16}
    dtype: np.dtype[Any] = np.dtype(special.get(name, name))
    return dtype


def decode_shape(shape: TensorShapeProto) -> Shape | None:
    return None if shape.unknown_rank else tuple(dim.size if dim.size >= 0 else None for dim in shape.dim)


def fits(shape: Shape, declared: Shape | None) -> bool:
    """Return whether a shape is compatible with a declared shape, which may be partly or fully unknown."""
    if declared is None:
        return True
    return len(shape) == len(declared) and all(d in (None, s) for s, d in zip(shape, declared, strict=True))


def element_count(shape: Shape | None) -> int | None:
    return None if shape is None or None in shape else math.prod(size or 0 for size in shape)


def size_limit_problem(tensor: TensorProto) -> str | None:
    """Check whether a constant would exceed the size limit when its repeated values are expanded.

    If so, return the end of a sentence about the constant that explains the problem. Otherwise return None.
    """
    dtype = numpy_dtype(dtype_name(tensor.dtype))
    size = math.prod(dim.size for dim in tensor.tensor_shape.dim) * (dtype.itemsize if dtype else 8)
    if size <= limits.CONSTANT_BYTES or 2 * tensor.ByteSize() >= size:
        return None
    return (
        f"would expand to {format_si(size, 'B')}, which is above the limit of {format_si(limits.CONSTANT_BYTES, 'B')}. "
        "If you trust the file, increase tfexplore.limits.CONSTANT_BYTES"
    )


def decode_tensor(tensor: TensorProto) -> Array:
    name, shape = dtype_name(tensor.dtype), tuple(dim.size for dim in tensor.tensor_shape.dim)
    what = f"A {name} constant of shape {shape_text(shape)}"
    if (dtype := numpy_dtype(name)) is None:
        raise TfExploreError(f"{what} cannot be converted to a NumPy array. Read the node's other attributes instead.")
    try:
        if content := tensor.tensor_content:
            if name == "string":
                return np.array(_packed_strings(content, math.prod(shape)), object).reshape(shape)
            return np.frombuffer(content, dtype).reshape(shape)
        if excess := size_limit_problem(tensor):
            raise TfExploreError(f"{what} {excess}.")
        listed = _listed_values(getattr(tensor, _VALUE_FIELDS[name.removeprefix("q")]), dtype)
        # The format omits trailing repeats of the last value, and omits all the values if they are zero.
        zero = b"" if name == "string" else 0
        values = np.full(math.prod(shape), listed[-1] if listed.size else zero, dtype)
        values[: listed.size] = listed
        return values.reshape(shape)
    except (ValueError, OverflowError, IndexError):
        raise TfExploreError(f"{what} stores values that do not match that shape. Export the graph again.") from None


def encode_tensor(values: Array) -> TensorProto:
    """Return a numeric array as a TensorProto."""
    shape = TensorShapeProto(dim=[{"size": size} for size in values.shape])
    return TensorProto(dtype=DTYPE_NUMBERS[values.dtype.name], tensor_shape=shape, tensor_content=values.tobytes())


def ragged_values(tensor: TensorProto, most: int) -> list[Array]:
    """Return the values of the first `most` ragged tensors in a variant constant, or [] if they cannot be decoded."""
    count = math.prod(dim.size for dim in tensor.tensor_shape.dim)
    try:
        packed = _packed_strings(tensor.tensor_content, count)[:most]
        return [decode_tensor(VariantTensorDataProto.FromString(data).tensors[-1]) for data in packed]
    except (IndexError, DecodeError, TfExploreError):
        return []


def _packed_strings(content: bytes, count: int) -> list[bytes]:
    """Split packed content into strings. The content has all the lengths as varints, followed by all the strings."""
    lengths, position = [], 0
    for _ in range(count):
        length, position = protos.varint(content, position)
        lengths.append(length)
    return [content[start:end] for start, end in pairwise(accumulate(lengths, initial=position))]


def _listed_values(field: Any, dtype: np.dtype[Any]) -> Array:
    if dtype.name in ("float16", "bfloat16"):
        return np.array(field, np.uint16).view(dtype)
    if dtype.kind == "c":
        return np.array(field, f"f{dtype.itemsize // 2}").view(dtype)
    return np.array(list(field), dtype)


def _decode_string(value: bytes) -> str | bytes:
    try:
        return value.decode()
    except UnicodeDecodeError:
        return value


_DECODERS: dict[str, Any] = {
    "s": _decode_string,
    "f": lambda value: float(str(np.float32(value))),  # Returns 0.1 rather than 0.10000000149.
    "type": dtype_name,
    "shape": decode_shape,
    "tensor": decode_tensor,
    "func": lambda function: function.name,
}


def decode_attr(attr: AttrValue) -> Any:
    held = attr.WhichOneof("value")
    if held == "list":
        return [_decode(field.name, value) for field, values in attr.list.ListFields() for value in values]
    return _decode(held, getattr(attr, held)) if held else None


def _decode(field: str, value: Any) -> Any:
    return _DECODERS[field](value) if field in _DECODERS else value
