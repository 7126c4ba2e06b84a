"""TFRecord framing, which data sets and event files share: length, checksum, payload, checksum."""

import struct
from collections.abc import Iterator
from typing import IO

_HEADER, _FOOTER = struct.Struct("<QI"), 4
_CASTAGNOLI = 0x82F63B78


def begins_with_record(data: bytes) -> bool:
    """Whether the first length has the right checksum, which no other kind of file has by chance."""
    return len(data) >= _HEADER.size and _HEADER.unpack_from(data)[1] == _masked_crc32c(data[:8])


def _masked_crc32c(data: bytes) -> int:
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = (crc >> 1) ^ _CASTAGNOLI if crc & 1 else crc >> 1
    crc ^= 0xFFFFFFFF
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def spans(file: IO[bytes]) -> Iterator[tuple[int, int]]:
    """Each payload's offset and length, without reading it. A last one that is cut short has the length -1."""
    size, offset = file.seek(0, 2), 0
    while offset < size:
        file.seek(offset)
        header = file.read(_HEADER.size)
        offset += _HEADER.size
        length = _HEADER.unpack(header)[0] if len(header) == _HEADER.size else size
        yield offset, length if offset + length <= size else -1
        offset += length + _FOOTER
