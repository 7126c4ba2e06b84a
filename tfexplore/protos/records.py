"""The TFRecord container format of data sets and event files. A record is: length, checksum, payload, checksum."""

import struct
from collections.abc import Iterator
from typing import IO

import google_crc32c

_HEADER, _FOOTER = struct.Struct("<QI"), struct.Struct("<I")


def begins_with_record(data: bytes) -> bool:
    """Return whether the data starts with a length and its checksum, which other files are very unlikely to do."""
    return len(data) >= _HEADER.size and _HEADER.unpack_from(data)[1] == _checksum(data[:8])


def offsets(file: IO[bytes]) -> Iterator[int]:
    """Yield the offset of each record without reading its payload. Stop after a record whose length is damaged."""
    size, offset = file.seek(0, 2), 0
    while offset < size:
        yield offset
        file.seek(offset)
        header = file.read(_HEADER.size)
        offset += _HEADER.size + _HEADER.unpack(header)[0] + _FOOTER.size if begins_with_record(header) else size


def payload(file: IO[bytes], offset: int) -> bytes | None:
    """Return the payload of the record at `offset`, or None if the record is truncated or corrupt."""
    size = file.seek(0, 2)
    file.seek(offset)
    header = file.read(_HEADER.size)
    if not begins_with_record(header) or (length := _HEADER.unpack(header)[0]) > size:
        return None
    data = file.read(length)
    return data if file.read(_FOOTER.size) == _FOOTER.pack(_checksum(data)) else None


def _checksum(data: bytes) -> int:
    crc: int = google_crc32c.value(data)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF
