"""TFLite models, as a GraphDef with a node for each operator, input and constant."""

import struct

from tfexplore.errors import TfExploreError
from tfexplore.files import Source
from tfexplore.graph.packaging import StoredGraph

_NOTE = "Each operator is named after its output tensor. The file's own tensor names work too."


def read(source: Source) -> StoredGraph | None:
    if source.data[4:8] != b"TFL3":
        return None
    from tfexplore.graph.readers.tflite.subgraphs import ModelReader  # the schema is two hundred generated modules

    try:
        reader = ModelReader(source.data)
    except (struct.error, IndexError, TypeError, ValueError, AttributeError, KeyError, OverflowError):
        raise TfExploreError(f"{source.name} is a truncated or damaged TFLite model. Copy it again.") from None
    return StoredGraph(reader.proto, source.name, [_NOTE], reader.packaging)
