"""Turns whatever holds a graph into a StoredGraph. The content chooses the reader, never the file's name."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from tfexplore.errors import TfExploreError
from tfexplore.file_kinds import wrong_kind
from tfexplore.files import Source, is_folder, read_source
from tfexplore.graph.packaging import StoredGraph
from tfexplore.graph.readers import archive, binary, events, keras_file, metagraph, text, tflite
from tfexplore.wording import listed

# A reader returns None for a file that is not of its kind, and raises for a broken one that is.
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
    """A folder with no graph in it."""


def read_graph(source: object) -> StoredGraph:
    if hasattr(source, "SerializeToString"):
        source = Source(type(source).__name__, source.SerializeToString())
    elif is_live(source):
        from tfexplore.graph.readers import live  # imports TensorFlow

        return live.read(source)
    elif is_folder(source):
        return _read_folder(Path(str(source)).expanduser())
    file = read_source(source, "a graph")
    # A .keras file is a zip too, but not one to look inside.
    return keras_file.read(file) or archive.read(file, _read_file) or _read_file(file)


def _read_file(file: Source) -> StoredGraph:
    for read in READERS:
        if graph := read(file):
            return graph
    raise wrong_kind(
        file, "a graph", "Give a GraphDef, a MetaGraph, a SavedModel, an event file, or a TFLite or Keras model."
    )


def is_live(source: object) -> bool:
    return any(base.__module__.startswith(("tensorflow", "keras", "tf_keras")) for base in type(source).__mro__)


def is_live_dataset(source: object) -> bool:
    return is_live(source) and hasattr(source, "element_spec") and hasattr(source, "prefetch")


def _read_folder(folder: Path) -> StoredGraph:
    """Names only set the order in which the files are tried."""
    patterns = ("saved_model.pb*", *archive.LIKELY_NAMES)
    found = (path for p in patterns for path in sorted([*folder.glob(p), *folder.glob(f"*/{p}")]) if path.is_file())
    paths = {path: path.relative_to(folder).as_posix() for path in found}
    for path, name in paths.items():
        if name.startswith("saved_model."):
            return read_graph(path)
        with suppress(TfExploreError):
            graph = read_graph(path)
            others = [other for other in paths.values() if other != name]
            choice = f" To open another, give its path: {listed(others, 5)}." if others else ""
            graph.notes.insert(0, f"Read {name} from the folder {folder.name}.{choice}")
            return graph
    raise NoGraphError(f"The folder {folder} holds no graph. Give a SavedModel's folder, or a graph's file.")
