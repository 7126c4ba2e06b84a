"""The readers of graph formats. A reader is chosen by the file's content, not by its name."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from tfexplore.errors import TfExploreError
from tfexplore.file_kinds import wrong_kind
from tfexplore.files import Source, files_in, is_folder, plain_name, read_source
from tfexplore.graph.packaging import StoredGraph
from tfexplore.graph.readers import archive, binary, events, keras_file, metagraph, text, tflite
from tfexplore.graph.readers.likely_names import likeliest_first
from tfexplore.utils.formatting import format_list

# A reader returns None for a file in another format, and raises an error for a damaged file in its own format.
READERS: list[Callable[[Source], StoredGraph | None]] = [
    tflite.read,
    keras_file.read,
    events.read,
    binary.read,
    metagraph.read,
    text.read,
    metagraph.diagnose,
    binary.diagnose,
]


class NoGraphError(TfExploreError):
    """Raised when a folder contains no graph."""


def read_graph(source: object) -> StoredGraph:
    if hasattr(source, "SerializeToString"):
        source = Source(type(source).__name__, source.SerializeToString())
    elif is_live(source):
        from tfexplore.graph.readers import live  # This imports TensorFlow.

        return live.read(source)
    elif is_folder(source):
        return _read_folder(Path(str(source)).expanduser())
    file = read_source(source, "a graph")
    # A .keras file is also a zip file, so it must be recognised before archives are.
    return keras_file.read(file) or archive.read(file, _read_file) or _read_file(file)


def _read_file(file: Source) -> StoredGraph:
    for read in READERS:
        if graph := read(file):
            return graph
    raise wrong_kind(
        file, "a graph", "Provide a GraphDef, a MetaGraph, a SavedModel, an event file, or a TFLite or Keras model."
    )


def is_live(source: object) -> bool:
    """Return whether `source` is a TensorFlow or Keras object, without importing either library."""
    return any(base.__module__.startswith(("tensorflow", "keras", "tf_keras")) for base in type(source).__mro__)


def is_live_dataset(source: object) -> bool:
    return is_live(source) and hasattr(source, "element_spec") and hasattr(source, "prefetch")


def _read_folder(folder: Path) -> StoredGraph:
    """Read the graph in a folder.

    The folder's own SavedModel is preferred, then the likeliest file at most one folder down, then deeper files.
    """
    names = likeliest_first(path.relative_to(folder).as_posix() for path in files_in(folder))
    names.sort(key=lambda name: (name.count("/") > 1, not plain_name(name).startswith("saved_model.")))
    if own := [name for name in names if name.lower().startswith("saved_model.")]:
        return read_graph(folder / own[0])
    for name in names:
        with suppress(TfExploreError):
            graph = read_graph(folder / name)
            others = [other for other in names if other != name and plain_name(other) != "fingerprint.pb"]
            choice = f" To open another file, pass its path: {format_list(others, 5)}." if others else ""
            graph.notes.insert(0, f"Read {name} from the folder {folder.name}.{choice}")
            return graph
    raise NoGraphError(f"No graph was found in the folder {folder}. Pass a SavedModel folder or a graph file.")
