"""Reading of TensorBoard event files."""

import io
from collections.abc import Iterator

from tfexplore import protos
from tfexplore.protos import records
from tfexplore.protos.messages import Event


def events(data: bytes) -> Iterator[Event]:
    """Yield the events in an event file, or nothing for any other kind of file.

    Incomplete events are skipped, because a writer that is interrupted leaves one at the end of the file.
    """
    file = io.BytesIO(data)
    for offset in records.offsets(file):
        if (payload := records.payload(file, offset)) and (event := protos.parse(Event, payload)) is not None:
            yield event


def is_event_file(data: bytes) -> bool:
    first = next(events(data), None)
    return first is not None and bool(first.wall_time or first.file_version)
