"""Reads the user's files, and writes files atomically."""

import glob
import gzip
import io
import os
import tempfile
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from typing import TypeAlias

import webencodings

from tfexplore import limits
from tfexplore.errors import TfExploreError
from tfexplore.utils.formatting import format_si

PathLike: TypeAlias = str | os.PathLike[str]

_HEAD_BYTES = 8192
_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS
_GZIP = b"\x1f\x8b"


@dataclass(frozen=True)
class Source:
    """The content of a file, an upload or a pasted text, with a name for messages."""

    name: str
    data: bytes
    path: Path | None = None

    @cached_property
    def text(self) -> str:
        return decode(self.data)

    @cached_property
    def head(self) -> str:
        """The start of the text, which is enough to identify the kind of file."""
        return decode(self.data[:_HEAD_BYTES])


def decode(data: bytes, errors: str = "replace") -> str:
    """Decode text as UTF-8, or in the encoding that its byte order mark names."""
    text: str = webencodings.decode(data, "utf-8", errors)[0]
    return text


def read_source(source: object, wanted: str = "a file") -> Source:
    """Read a path, bytes or pasted text, and decompress it if it is gzipped."""
    match source:
        case Source():
            found = source
        case bytes() | bytearray() | memoryview():
            found = Source("the given data", bytes(source))
        case str() if "\n" in source.strip():
            found = Source("the pasted text", source.encode())
        case str() | os.PathLike():
            path = Path(source).expanduser()
            found = Source(path.name, _read_file(path), path)
        case _:
            raise TfExploreError(
                f"Expected {wanted}, but got a {type(source).__name__}. Pass a path, or check the order of arguments."
            )
    if found.data.startswith(_GZIP):
        found = Source(found.name, unpack(gzip.open(io.BytesIO(found.data)), found.name), found.path)  # noqa: SIM115
    if not found.data or found.data.isspace():
        raise TfExploreError(f"{found.name} is empty. Save or download it again.")
    return found


def is_folder(source: object) -> bool:
    return isinstance(source, str | os.PathLike) and os.path.isdir(os.path.expanduser(source))


def glob_matches(source: object) -> list[Path]:
    """Return the paths that match a glob pattern. The list is empty for an existing path, or for any other object."""
    if not isinstance(source, str | os.PathLike) or "\n" in (pattern := os.path.expanduser(source)):
        return []
    if os.path.lexists(pattern):
        return []
    # The folders that exist are not part of the pattern, so brackets in their names are not wildcards.
    folder = next(filter(is_folder, Path(pattern).parents), Path())
    names = glob.glob(str(Path(pattern).relative_to(folder)), root_dir=folder, recursive=True)  # noqa: PTH207
    return sorted(folder / name for name in names)


def files_in(folder: Path) -> list[Path]:
    """Return the files in a folder and all its subfolders in order, except hidden ones.

    A link to a folder is followed, unless it leads to files that are listed anyway or to a folder above.
    """
    roots = [Path(os.path.realpath(folder))]

    def is_new(link: str) -> bool:
        target = Path(os.path.realpath(link))
        if any(target.is_relative_to(root) or root.is_relative_to(target) for root in roots):
            return False
        roots.append(target)
        return True

    def walk(parent: Path) -> Iterator[Path]:
        for entry in _visible_entries(parent):
            if entry.is_file():
                yield parent / entry.name
            elif entry.is_dir() and entry.name != "lost+found" and (not entry.is_symlink() or is_new(entry.path)):
                yield from walk(parent / entry.name)

    try:
        return list(walk(folder))
    except OSError as error:
        raise TfExploreError(f"Cannot list {error.filename}: {error.strerror}. Check its permissions.") from None


def files_directly_in(folder: Path) -> list[Path]:
    """Return the visible files in a folder, without its subfolders. A missing folder has no files."""
    return [folder / name for name in file_names_in(folder)]


def file_names_in(folder: Path) -> list[str]:
    with suppress(OSError):
        return [entry.name for entry in _visible_entries(folder) if entry.is_file()]
    return []


def _visible_entries(folder: Path) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        visible = [entry for entry in entries if not entry.name.startswith(".")]
    return sorted((each for each in visible if not each.is_symlink() or os.path.exists(each)), key=attrgetter("name"))


def plain_name(path: PathLike) -> str:
    """Return a file's name in lower case, without the suffix .gz."""
    return (path if isinstance(path, Path) else Path(path)).name.lower().removesuffix(".gz")


def read_start(path: Path) -> bytes:
    """Return enough of a file to identify its kind, decompressed if the file is gzipped."""
    start = _read_file(path, _HEAD_BYTES)
    return decompress_start(start) if start.startswith(_GZIP) else start


def decompress_start(start: bytes) -> bytes:
    """Decompress the start of a gzip or zlib stream. Other data is returned unchanged."""
    try:
        return zlib.decompressobj(_GZIP_OR_ZLIB).decompress(start, _HEAD_BYTES) or start
    except zlib.error:
        return start


def _read_file(path: Path, max_bytes: int | None = None) -> bytes:
    try:
        if path.is_dir():
            raise TfExploreError(f"{path} is a folder. Pass the path of a file in that folder.")
        if not path.is_file():
            where = "" if path.is_absolute() else f" (looked in {Path.cwd()})"
            raise TfExploreError(f"There is no file {path}{where}. Check the path.")
        if max_bytes is None and (size := path.stat().st_size) > limits.FILE_BYTES:
            raise TfExploreError(
                f"{path} has a size of {format_si(size, 'B')}, above the limit of {format_si(limits.FILE_BYTES, 'B')}. "
                "Use a graph without its weights, or a shorter log."
            )
        with path.open("rb") as file:
            return file.read(max_bytes)
    except OSError as error:
        raise TfExploreError(f"Cannot read {path}: {error.strerror}. Check the path and its permissions.") from error


def unpack(stream: io.BufferedIOBase, name: str) -> bytes:
    """Read a compressed stream. Its size is measured first, so that a decompression bomb cannot fill the memory."""
    size = 0
    try:
        while block := stream.read(2**24):
            if (size := size + len(block)) > limits.UNPACKED_BYTES:
                raise TfExploreError(
                    f"{name} unpacks to more than the limit of {format_si(limits.UNPACKED_BYTES, 'B')}. "
                    "Unpack the archive yourself, and pass only the graph or the log."
                )
        stream.seek(0)
        return stream.read(size)
    except (OSError, EOFError, zlib.error) as error:
        raise TfExploreError(f"{name} is a damaged or truncated archive ({error}). Download it again.") from error


@contextmanager
def explaining_temporary_folder() -> Iterator[None]:
    """Convert the errors from a missing or full temporary folder."""
    try:
        yield
    except OSError as error:
        raise TfExploreError(
            f"Cannot use the temporary folder {tempfile.tempdir or ''}: {error.strerror}. Free some space there, or "
            "set TMPDIR to another folder and restart the kernel."
        ) from None


def write_atomically(path: PathLike, content: bytes | str) -> Path:
    """Replace `path` in one step, so that a failure leaves the old file unchanged."""
    target = Path(path).expanduser()
    temporary = target.parent / f".{uuid.uuid4().hex}.part"
    if not target.parent.is_dir():
        raise TfExploreError(f"Cannot write {target}: there is no folder {target.parent}. Create the folder first.")
    try:
        temporary.write_bytes(content.encode() if isinstance(content, str) else content)
        temporary.replace(target)
    except OSError as error:
        raise TfExploreError(f"Cannot write {target}: {error.strerror}. Choose another path.") from error
    finally:
        if temporary.exists():
            temporary.unlink()
    return target
