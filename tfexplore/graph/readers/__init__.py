"""The readers of graph formats. A reader is chosen by the file's content, not by its name."""

import io
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import Any

from tfexplore.errors import TfExploreError
from tfexplore.file_kinds import wrong_kind
from tfexplore.files import Source, files_in, is_folder, plain_name, read_source, unpack
from tfexplore.graph.packaging import StoredGraph
from tfexplore.graph.readers import binary, events, keras_file, metagraph, text, tflite
from tfexplore.utils.formatting import format_list

# The order in which the files of a folder or archive are tried.
_PATTERNS = ("*frozen*.pb", "saved_model.pb*", "*.pb", "*.pbtxt", "*.meta", "*.tflite", "*.keras", "*.h5", "*tfevents*")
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
    return keras_file.read(file) or _read_archive(file) or _read_file(file)


def _read_file(file: Source) -> StoredGraph:
    for read in READERS:
        if graph := read(file):
            return graph
    raise wrong_kind(
        file, "a graph", "Provide a GraphDef, a MetaGraph, a SavedModel, an event file, or a TFLite or Keras model."
    )


def is_live(source: object) -> bool:
    """Return whether `source` is a TensorFlow or Keras object, without importing either library."""
    modules = (base.__module__ or "" for base in type(source).__mro__)  # A protobuf class may have no module.
    return any(module.startswith(("tensorflow", "keras", "tf_keras")) for module in modules)


def is_live_dataset(source: object) -> bool:
    return is_live(source) and hasattr(source, "element_spec") and hasattr(source, "prefetch")


def _read_folder(folder: Path) -> StoredGraph:
    """Read the graph in a folder.

    The folder's own SavedModel is preferred, then the likeliest file at most one folder down, then deeper files.
    """
    names = _likeliest_first(path.relative_to(folder).as_posix() for path in files_in(folder))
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


def _read_archive(source: Source) -> StoredGraph | None:
    """Read the graph in a .tar.gz or .zip archive, as model zoos publish them. Nothing is extracted to disk."""
    try:
        members = dict(_archive_members(source))
        for name in _likeliest_first(members):
            content = unpack(members[name](), source.name)
            with suppress(TfExploreError):
                graph = _read_file(read_source(Source(source.name, content)))
                graph.notes.insert(0, f"Read {name} from the archive. To use its saved variables, extract the archive.")
                return graph
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise TfExploreError(f"{source.name} is a damaged or truncated archive ({error}). Download it again.") from None
    if members:
        raise TfExploreError(f"No graph was found in the archive {source.name}. Extract it and pass the graph file.")
    return None


def _archive_members(source: Source) -> Iterator[tuple[str, Callable[[], Any]]]:
    file = io.BytesIO(source.data)
    if source.data[257:262] == b"ustar":
        tar = tarfile.open(fileobj=file, mode="r:")  # noqa: SIM115
        yield from ((member.name, partial(tar.extractfile, member)) for member in tar if member.isfile())
    elif source.data.startswith(b"PK\x03\x04"):
        archive = zipfile.ZipFile(file)
        yield from ((name, partial(archive.open, name)) for name in archive.namelist())


def _likeliest_first(names: Iterable[str]) -> list[str]:
    """Return the names that may be graph files, the likeliest first.

    Among folders that are named with a timestamp, as an Estimator's exports are, the newest comes first.
    """
    ranks = {}
    for name in names:
        if matched := [rank for rank, pattern in enumerate(_PATTERNS) if fnmatchcase(plain_name(name), pattern)]:
            parts = re.split(r"(?<![^/])(\d{1,18})(?=/)", name)
            ranks[name] = (matched[0], [-int(part) if index % 2 else part for index, part in enumerate(parts)])
    return sorted(ranks, key=ranks.__getitem__)
