"""Converts between a TFLite file and tables that can be edited."""

from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tfexplore.graph.lite import KNOWN_FIELDS


def unpack(data: bytes) -> Any:
    """Return the model's tables, with only the fields that we know."""
    model = schema.ModelT.InitFromPackedBuf(data, 0)
    parts = (part for subgraph in model.subgraphs for part in (*(subgraph.tensors or ()), *(subgraph.operators or ())))
    for table in (model, *model.buffers, *model.subgraphs, *parts):
        known = {name: getattr(table, name) for name in KNOWN_FIELDS[type(table).__name__.removesuffix("T")]}
        table.__init__(**known)
    for buffer in model.buffers:
        if buffer.offset > 1:  # Large models store their weights after the flatbuffer.
            buffer.data = np.frombuffer(data, np.uint8, buffer.size, buffer.offset)
            buffer.offset = buffer.size = 0
    return model


def pack(model: Any, expected_size: int) -> bytes:
    builder = flatbuffers.Builder(expected_size)
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())
