"""The reader of .keras and .h5 files. The worker checks that the file is safe, and then loads it with Keras."""

import io
import zipfile

from tfexplore.files import Source
from tfexplore.graph.packaging import StoredGraph
from tfexplore.protos.messages import GraphDef
from tfexplore.worker import Remote, worker

_trace = Remote("tfexplore.runtime.tensorflow.keras_models:trace")


def read(source: Source) -> StoredGraph | None:
    if source.data.startswith(b"\x89HDF"):
        suffix = ".h5"
    elif _is_keras_archive(source.data):
        suffix = ".keras"
    else:
        return None
    serialized, packaging, notes = worker.call(_trace, source.name, source.data, suffix)
    return StoredGraph(GraphDef.FromString(serialized), source.name, notes, packaging)


def _is_keras_archive(data: bytes) -> bool:
    try:
        names = zipfile.ZipFile(io.BytesIO(data)).namelist() if data.startswith(b"PK") else []
    except (zipfile.BadZipFile, ValueError, RuntimeError):
        return False  # The archive reader reports the damage.
    return "config.json" in names and "metadata.json" in names
