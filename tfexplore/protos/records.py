"""TFRecord framing, which data sets and event files share: length, checksum, payload, checksum."""

import struct
from collections.abc import Iterator
from typing import IO

import google_crc32c

_HEADER, _FOOTER = struct.Struct("<QI"), struct.Struct("<I")


def begins_with_record(data: bytes) -> bool:
    """Whether the first length has the right checksum, which no other kind of file has by chance."""
    return len(data) >= _HEADER.size and _HEADER.unpack_from(data)[1] == _checksum(data[:8])


def offsets(file: IO[bytes]) -> Iterator[int]:
    """Where each record begins, without reading any. One whose length is damaged is the last."""
    size, offset = file.seek(0, 2), 0
    while offset < size:
        yield offset
        file.seek(offset)
        header = file.read(_HEADER.size)
        offset += _HEADER.size + _HEADER.unpack(header)[0] + _FOOTER.size if begins_with_record(header) else size


def payload(file: IO[bytes], offset: int) -> bytes | None:
    """None for a record that is cut short or altered."""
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
