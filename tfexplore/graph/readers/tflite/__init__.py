"""The reader of TFLite models. It builds a GraphDef with one node per operator, input and constant."""

import struct

from tfexplore.errors import TfExploreError
from tfexplore.files import Source
from tfexplore.graph.packaging import StoredGraph

_NOTE = "Each operator is named after its output tensor. You can also use the tensor names from the TFLite file."


def read(source: Source) -> StoredGraph | None:
    if source.data[4:8] != b"TFL3":
        return None
    from tfexplore.graph.readers.tflite.subgraphs import ModelReader  # The large schema is loaded only when needed.

    try:
        reader = ModelReader(source.data)
    except (struct.error, IndexError, TypeError, ValueError, AttributeError, KeyError, OverflowError):
        raise TfExploreError(f"{source.name} is a truncated or damaged TFLite model. Copy it again.") from None
    return StoredGraph(reader.proto, source.name, [_NOTE], reader.packaging)
