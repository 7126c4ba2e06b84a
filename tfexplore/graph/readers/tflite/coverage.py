"""Finds the parts of a TFLite file that refer to other files, or that come from a newer schema than we know."""

from collections.abc import Iterator
from typing import Any

from tfexplore.graph.lite import KNOWN_FIELDS
from tfexplore.graph.readers.tflite.fields import items

_VTABLE_HEADER, _BYTES_PER_FIELD = 4, 2


def has_external_weights(model: Any) -> bool:
    tensors = (tensor for subgraph in items(model, "Subgraphs") for tensor in items(subgraph, "Tensors"))
    has_files = model.ExternalBuffersLength() or model.ExternalBufferGroupsLength()
    return bool(has_files or any(tensor.ExternalBuffer() for tensor in tensors))


def has_unknown_fields(model: Any) -> bool:
    return any(_field_count(table._tab) > len(KNOWN_FIELDS[type(table).__name__]) for table in _tables(model))


def _tables(model: Any) -> Iterator[Any]:
    yield from (model, *items(model, "Buffers"))
    for subgraph in items(model, "Subgraphs"):
        yield from (subgraph, *items(subgraph, "Tensors"), *items(subgraph, "Operators"))


def _field_count(table: Any) -> int:
    """Return the number of the last field that a flatbuffer table sets."""
    vtable = table.Pos - int.from_bytes(table.Bytes[table.Pos : table.Pos + 4], "little", signed=True)
    size = int.from_bytes(table.Bytes[vtable : vtable + 2], "little")
    offsets = bytes(table.Bytes[vtable + _VTABLE_HEADER : vtable + size]).rstrip(b"\0")
    return -(-len(offsets) // _BYTES_PER_FIELD)
