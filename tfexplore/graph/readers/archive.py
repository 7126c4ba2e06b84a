"""The reader of .tar.gz and .zip archives, as model zoos publish them. Files are read in memory, never extracted."""

import io
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from tfexplore.errors import TfExploreError
from tfexplore.files import Source, read_source, unpack
from tfexplore.graph.packaging import StoredGraph
from tfexplore.graph.readers.likely_names import likeliest_first


def read(source: Source, read_member: Callable[[Source], StoredGraph]) -> StoredGraph | None:
    try:
        members = dict(_members(source))
        for name in likeliest_first(members):
            content = unpack(members[name](), source.name)
            with suppress(TfExploreError):
                graph = read_member(read_source(Source(source.name, content)))
                graph.notes.insert(0, f"Read {name} from the archive. To use its saved variables, extract the archive.")
                return graph
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise TfExploreError(f"{source.name} is a damaged or truncated archive ({error}). Download it again.") from None
    if members:
        raise TfExploreError(f"No graph was found in the archive {source.name}. Extract it and pass the graph file.")
    return None


def _members(source: Source) -> Iterator[tuple[str, Callable[[], Any]]]:
    file = io.BytesIO(source.data)
    if source.data[257:262] == b"ustar":
        tar = tarfile.open(fileobj=file, mode="r:")  # noqa: SIM115
        yield from ((member.name, partial(tar.extractfile, member)) for member in tar if member.isfile())
    elif source.data.startswith(b"PK\x03\x04"):
        archive = zipfile.ZipFile(file)
        yield from ((name, partial(archive.open, name)) for name in archive.namelist())
