"""The events in a TensorBoard event file."""

import io
from collections.abc import Iterator

from tfexplore import protos
from tfexplore.protos import records
from tfexplore.protos.messages import Event


def events(data: bytes) -> Iterator[Event]:
    """Nothing for another kind of file. A writer that was stopped leaves half an event, which is passed over."""
    for offset, length in records.spans(io.BytesIO(data)) if records.begins_with_record(data) else ():
        if length >= 0 and (event := protos.parse(Event, data[offset : offset + length])) is not None:
            yield event


def is_event_file(data: bytes) -> bool:
    first = next(events(data), None)
    return first is not None and bool(first.wall_time or first.file_version)
