"""Reading what users hand us, and writing files without ever leaving half of one."""

import glob
import gzip
import io
import os
import uuid
import zlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeAlias

import webencodings

from tfexplore import limits
from tfexplore.errors import TfExploreError
from tfexplore.utils.formatting import scaled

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
        """Enough of the text to tell what kind of file this is."""
        return decode(self.data[:_HEAD_BYTES])


def decode(data: bytes, errors: str = "replace") -> str:
    text: str = webencodings.decode(data, "utf-8", errors)[0]
    return text


def read_source(source: object, wanted: str = "a file") -> Source:
    """Read a path, bytes or pasted text, and unpack it if it is gzipped."""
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
                f"A {type(source).__name__} is not {wanted}. Check the order of the arguments, or give a path."
            )
    if found.data.startswith(_GZIP):
        found = Source(found.name, unpack(gzip.open(io.BytesIO(found.data)), found.name), found.path)  # noqa: SIM115
    if not found.data or found.data.isspace():
        raise TfExploreError(f"{found.name} is empty. Save or download it again.")
    return found


def is_folder(source: object) -> bool:
    return isinstance(source, str | os.PathLike) and os.path.isdir(os.path.expanduser(source))


def glob_matches(source: object) -> list[Path]:
    """The paths that a pattern stands for; none for an existing path, or for anything that is no pattern."""
    if not isinstance(source, str | os.PathLike) or "\n" in (pattern := os.path.expanduser(source)):
        return []
    if os.path.lexists(pattern):
        return []
    folder = next((parent for parent in Path(pattern).parents if is_folder(parent)), Path())  # its brackets are its own
    names = glob.glob(str(Path(pattern).relative_to(folder)), root_dir=folder, recursive=True)  # noqa: PTH207
    return sorted(folder / name for name in names)


def files_in(folder: Path) -> list[Path]:
    """At any depth, but for hidden ones."""

    def refuse(error: OSError) -> None:
        raise TfExploreError(f"Cannot list {error.filename}: {error.strerror}. Check its permissions.")

    found = []
    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = [name for name in folders if not name.startswith((".", "lost+found"))]
        found += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(filter(os.path.isfile, found))


def files_beside(folder: Path) -> list[Path]:
    """Those directly in a folder; none if it is not there."""
    return sorted(filter(os.path.isfile, folder.glob("[!.]*")))


def plain_name(path: PathLike) -> str:
    """A file's name in lower case, and without any .gz."""
    return Path(path).name.lower().removesuffix(".gz")


def read_start(path: Path) -> bytes:
    """Enough of a file, however large, to tell its kind; unpacked, if it is gzipped."""
    start = _read_file(path, _HEAD_BYTES)
    return inflated_start(start) if start.startswith(_GZIP) else start


def inflated_start(start: bytes) -> bytes:
    """Of a gzip or zlib stream. Anything else comes back as it is."""
    try:
        return zlib.decompressobj(_GZIP_OR_ZLIB).decompress(start, _HEAD_BYTES) or start
    except zlib.error:
        return start


def _read_file(path: Path, most: int | None = None) -> bytes:
    try:
        if path.is_dir():
            raise TfExploreError(f"{path} is a folder. Give the path of a file in it.")
        if not path.is_file():
            where = "" if path.is_absolute() else f" (looked in {Path.cwd()})"
            raise TfExploreError(f"There is no file {path}{where}. Check the path.")
        if most is None and (size := path.stat().st_size) > limits.FILE_BYTES:
            raise TfExploreError(
                f"{path} is {scaled(size, 'B')}, above the limit of {scaled(limits.FILE_BYTES, 'B')}. "
                "Give the graph without its weights, or a shorter log."
            )
        with path.open("rb") as file:
            return file.read(most)
    except OSError as error:
        raise TfExploreError(f"Cannot read {path}: {error.strerror}. Check the path and its permissions.") from error


def unpack(stream: io.BufferedIOBase, name: str) -> bytes:
    """Read a compressed stream. It is measured first, so that a bomb is refused without filling memory."""
    size = 0
    try:
        while block := stream.read(2**24):
            if (size := size + len(block)) > limits.UNPACKED_BYTES:
                raise TfExploreError(
                    f"{name} unpacks to more than the limit of {scaled(limits.UNPACKED_BYTES, 'B')}. "
                    "Unpack it yourself and give only the graph or the log."
                )
        stream.seek(0)
        return stream.read(size)
    except (OSError, EOFError, zlib.error) as error:
        raise TfExploreError(f"{name} is a damaged or truncated archive ({error}). Download it again.") from error


def write_atomically(path: PathLike, content: bytes | str) -> Path:
    """Replace `path` in one step, so that a failure leaves the old file as it was."""
    target = Path(path).expanduser()
    draft = target.parent / f".{uuid.uuid4().hex}.part"
    if not target.parent.is_dir():
        raise TfExploreError(f"Cannot write {target}: there is no folder {target.parent}. Make it first.")
    try:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)
        draft.replace(target)
    except OSError as error:
        raise TfExploreError(f"Cannot write {target}: {error.strerror}. Choose another path.") from error
    finally:
        if draft.exists():
            draft.unlink()
    return target
