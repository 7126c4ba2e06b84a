"""Keras's .keras and .h5 files. Keras reads them, in the worker and in safe mode."""

import tempfile
from pathlib import Path

from tfexplore import protos
from tfexplore.errors import TfExploreError
from tfexplore.files import Source
from tfexplore.graph.graph import Graph
from tfexplore.graph.packaging import Packaging
from tfexplore.worker import worker


def read(source: Source) -> Graph | None:
    if source.data.startswith(b"\x89HDF"):
        suffix = ".h5"
    elif source.data.startswith(b"PK") and b"model.weights." in source.data[-4096:]:
        suffix = ".keras"
    else:
        return None
    serialized, packaging = worker.call(_trace, source.name, source.data, suffix)
    notes = ["Keras loaded this model, and the graph is its trace."]
    return Graph(protos.parse("GraphDef", serialized), source.name, notes, packaging)


def _trace(name: str, data: bytes, suffix: str) -> tuple[bytes, Packaging]:
    import keras

    from tfexplore.graph.readers import live

    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / f"model{suffix}").write_bytes(data)
        try:
            model = keras.saving.load_model(path, compile=False, safe_mode=True)
        except Exception as error:  # Keras raises every kind
            reason = " ".join(str(error).replace(str(path), name).split())[:300]
            raise TfExploreError(
                f"Keras cannot load {name} in safe mode: {reason} If it has custom layers or only weights, build the "
                "model in your own code and pass it to load_graph()."
            ) from None
    graph = live.read(model)
    return graph.proto.SerializeToString(), graph.packaging
