"""Reads RunMetadata and StepStats messages, in binary form, in text form, or from an event file."""

import re
from typing import Any

from tfexplore import protos
from tfexplore.errors import TfExploreError
from tfexplore.files import Source
from tfexplore.protos.events import events, is_event_file
from tfexplore.protos.messages import RunMetadata, StepStats
from tfexplore.protos.text import TextError, parse_text
from tfexplore.runtime.step_stats import events_by_device
from tfexplore.timing.profile import Profile
from tfexplore.timing.readers.events import note_missing_time, profile_of_devices


def read(source: Source) -> list[Profile]:
    if is_event_file(source.data):
        return _read_events(source)
    if first := re.match(r"(\s|#.*)*+(step_stats|dev_stats)\s*[:{]", source.head):
        message_class: Any = StepStats if first[2] == "dev_stats" else RunMetadata
        try:
            return _profiles(source.name, parse_text(message_class, source.text)[0])
        except TextError as error:
            raise TfExploreError(f"{source.name} has invalid RunMetadata text at {error} Copy it again.") from None
    if not re.match(rb"(\n[\x80-\xff]{0,4}.){2,3}/(job|device|host|cpu|gpu):", source.data, re.DOTALL):
        return []
    for message in (protos.parse(RunMetadata, source.data), protos.parse(StepStats, source.data)):
        if found := _profiles(source.name, message):
            return found
    raise TfExploreError(f"{source.name} is RunMetadata that is truncated, or has no node timings. Trace it again.")


def _read_events(source: Source) -> list[Profile]:
    tagged = [event.tagged_run_metadata for event in events(source.data) if event.HasField("tagged_run_metadata")]
    found = []
    for each in tagged:
        found += _profiles(f"{source.name} {each.tag}", protos.parse(RunMetadata, each.run_metadata))
    if not found:
        raise TfExploreError(
            f"{source.name} is an event file with no node timings. Run a step with trace_level=FULL_TRACE and add "
            "its RunMetadata, or load the profiler's xplane.pb from plugins/profile."
        )
    return found


def _profiles(name: str, message: RunMetadata | StepStats | None) -> list[Profile]:
    stats = message.step_stats if isinstance(message, RunMetadata) else message
    devices = events_by_device(stats) if stats is not None else {}
    if not devices:
        return []
    profile = profile_of_devices(name, devices)
    if profile.iterations == 1:  # Merged steps have pauses between them, which are not missing time.
        events = [event for own in devices.values() for event in own]
        note_missing_time(profile, max(event.end_us for event in events) - min(event.start_us for event in events))
    return [profile]
