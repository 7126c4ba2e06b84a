"""Keras's .keras and .h5 files. The worker vets them, and has Keras read them."""

from tfexplore.files import Source
from tfexplore.graph.packaging import StoredGraph
from tfexplore.protos.messages import GraphDef
from tfexplore.worker import Remote, worker

_trace = Remote("tfexplore.runtime.tensorflow.keras_models:trace")


def read(source: Source) -> StoredGraph | None:
    if source.data.startswith(b"\x89HDF"):
        suffix = ".h5"
    elif source.data.startswith(b"PK") and b"model.weights." in source.data[-4096:]:
        suffix = ".keras"
    else:
        return None
    serialized, packaging, notes = worker.call(_trace, source.name, source.data, suffix)
    return StoredGraph(GraphDef.FromString(serialized), source.name, notes, packaging)
