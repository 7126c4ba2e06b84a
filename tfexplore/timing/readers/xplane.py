"""Reads the xplane.pb files of the TensorFlow profiler."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from tfexplore import protos
from tfexplore.errors import TfExploreError
from tfexplore.files import Source
from tfexplore.protos.messages import XPlane, XSpace
from tfexplore.timing.profile import Profile
from tfexplore.timing.readers.capture import profile_of_capture
from tfexplore.timing.readers.capture.spans import STATS, Span


def read(source: Source) -> list[Profile]:
    if not re.match(rb"\n[\x80-\xff]{0,4}.(\x08.{1,10}?)?\x12.(/host:|/device:|Host |Task )", source.data, re.DOTALL):
        return []
    profile = profile_of_capture(source.name, spans_in(source))
    if profile is None:
        raise TfExploreError(f"{source.name} is an xplane profile with no ops in it. Profile while the model runs.")
    return [profile]


def spans_in(source: Source) -> list[Span]:
    if (space := protos.parse(XSpace, source.data)) is None:
        raise TfExploreError(f"{source.name} is a truncated or damaged xplane profile. Copy it again.")
    return [span for plane in space.planes for span in _spans(plane)]


def _spans(plane: XPlane) -> Iterator[Span]:
    texts = {key: metadata.name for key, metadata in plane.stat_metadata.items()}
    wanted = {key for key, text in texts.items() if text in STATS}

    def value(stat: Any) -> str:
        field = stat.WhichOneof("value") or "str_value"
        return str(texts.get(stat.ref_value, "") if field == "ref_value" else getattr(stat, field))

    def read_stats(stats: Iterable[Any]) -> dict[str, str]:
        return {texts[stat.metadata_id]: value(stat) for stat in stats if stat.metadata_id in wanted}

    kinds = {key: (metadata.name, read_stats(metadata.stats)) for key, metadata in plane.event_metadata.items()}
    process = plane.name
    distinct: dict[object, dict[str, str]] = {}  # Each step repeats the same events, so they share their stats.
    for thread, line in enumerate(plane.lines):
        lane, origin_us = line.name, line.timestamp_ns / 1e3
        for event in line.events:
            name, shared = kinds.get(event.metadata_id, ("", {}))
            own = read_stats(event.stats)
            stats = distinct.setdefault((event.metadata_id, *own.items()), shared | own) if own else shared
            yield Span(process, lane, thread, name, origin_us + event.offset_ps / 1e6, event.duration_ps / 1e6, stats)
