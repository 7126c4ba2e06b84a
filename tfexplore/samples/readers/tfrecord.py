"""Reads TFRecord files of tf.train.Example, plain or compressed."""

import io
import zlib
from functools import lru_cache, partial
from pathlib import Path
from typing import IO

from tfexplore import limits, protos
from tfexplore.errors import TfExploreError
from tfexplore.files import decompress_start, read_source
from tfexplore.protos import records
from tfexplore.protos.events import is_event_file
from tfexplore.protos.messages import Example
from tfexplore.samples.readers.example import sample_of
from tfexplore.samples.sample import Sample
from tfexplore.samples.sequence import LazySample, Samples


def recognises(start: bytes) -> bool:
    unpacked = start if records.begins_with_record(start) else decompress_start(start)
    return records.begins_with_record(unpacked) and not is_event_file(unpacked)


def read(path: Path) -> Samples:
    with _open(path) as file:
        loads = [partial(_sample, path.resolve(), offset) for offset in records.offsets(file)]
    return Samples([LazySample(f"{path.name}[{row}]", load, has_stored_name=True) for row, load in enumerate(loads)])


def _open(path: Path) -> IO[bytes]:
    try:
        with path.open("rb") as file:
            is_plain = records.begins_with_record(file.read(12))
        return path.open("rb") if is_plain else io.BytesIO(_decompress_file(path.resolve(), path.stat().st_mtime_ns))
    except OSError as error:
        raise TfExploreError(
            f"Cannot read {path}: {error.strerror}. Every worker must be able to read this path."
        ) from None


@lru_cache(maxsize=1)
def _decompress_file(path: Path, modified_ns: int) -> bytes:
    """Return a whole file decompressed, because a compressed file does not support seeking.

    Records are mostly read in order, so caching one file is enough. `modified_ns` invalidates the cache.
    """
    data = read_source(path).data
    if records.begins_with_record(data):
        return data
    try:
        stream = zlib.decompressobj()
        unpacked = stream.decompress(data, limits.UNPACKED_BYTES)
    except zlib.error as error:
        raise TfExploreError(f"{path.name} is damaged ({error}). Copy it again.") from None
    if not stream.eof:
        raise TfExploreError(f"{path.name} is truncated, or unpacks to more than 2 GiB. Copy it again, or split it.")
    return unpacked


def _sample(path: Path, offset: int) -> Sample:
    with _open(path) as file:
        payload = records.payload(file, offset)
    if payload is None:
        raise TfExploreError("The record is truncated, or its checksum is wrong. Write or copy the file again.")
    if (example := protos.parse(Example, payload)) is None:
        raise TfExploreError("The record is not a tf.train.Example. Use the original images and annotations instead.")
    return sample_of(example, path.parent)
