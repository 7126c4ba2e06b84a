"""The reader of TFLite models. It builds a GraphDef with one node per operator, input and constant."""

import struct
from dataclasses import replace

from tfexplore.errors import TfExploreError
from tfexplore.files import Source
from tfexplore.graph.packaging import StoredGraph

_NOTE = "Each operator is named after its output tensor. You can also use the tensor names from the TFLite file."


def read(source: Source) -> StoredGraph | None:
    if source.data[4:8] != b"TFL3":
        return None
    # The large schema is loaded only when it is needed.
    from tfexplore.graph.readers.tflite.coverage import has_external_weights
    from tfexplore.graph.readers.tflite.fields import schema
    from tfexplore.graph.readers.tflite.metadata import read_metadata
    from tfexplore.graph.readers.tflite.subgraphs import ModelReader

    try:
        if has_external_weights(schema.Model.GetRootAs(source.data)):
            raise TfExploreError(
                f"{source.name} keeps weights in other files, which are never opened, because a model could name any "
                "file on this machine. Convert the model again with its weights inside the .tflite file."
            )
        reader = ModelReader(source.data)
    except (struct.error, IndexError, TypeError, ValueError, AttributeError, KeyError, OverflowError):
        raise TfExploreError(f"{source.name} is a truncated or damaged TFLite model. Copy it again.") from None
    try:
        packaging, notes = replace(reader.packaging, metadata=read_metadata(reader.model, source.data)), [_NOTE]
    except Exception as error:  # The flatbuffer, ZIP and YAML parsers raise many types of exception.
        packaging, notes = reader.packaging, [_NOTE, f"The model's metadata is damaged and was ignored ({error})."]
    return StoredGraph(reader.proto, source.name, [*notes, *reader.notes], packaging)
