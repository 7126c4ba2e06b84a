"""Converts between a TFLite file and tables that can be edited."""

from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema


def unpack(data: bytes) -> Any:
    model = schema.ModelT.InitFromPackedBuf(data, 0)
    for buffer in model.buffers:
        if buffer.offset > 1:  # Large models store their weights after the flatbuffer.
            buffer.data = np.frombuffer(data, np.uint8, buffer.size, buffer.offset)
            buffer.offset = buffer.size = 0
    return model


def pack(model: Any, expected_size: int) -> bytes:
    builder = flatbuffers.Builder(expected_size)
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())
