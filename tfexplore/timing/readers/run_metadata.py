"""RunMetadata and StepStats: binary, text, or in an event file."""

import math
import re

from tfexplore import protos
from tfexplore.errors import TfExploreError
from tfexplore.files import Source
from tfexplore.protos.events import events, is_event_file
from tfexplore.protos.text import TextError, parse_text
from tfexplore.timing.profile import Profile
from tfexplore.timing.readers.events import Execution, profile_of_devices


def read(source: Source) -> list[Profile]:
    if is_event_file(source.data):
        return _read_events(source)
    if first := re.match(r"(\s|#.*)*(step_stats|dev_stats)\s*[:{]", source.head):
        try:
            return _profiles(
                source.name, parse_text("StepStats" if first[2] == "dev_stats" else "RunMetadata", source.text)[0]
            )
        except TextError as error:
            raise TfExploreError(f"{source.name} is text RunMetadata with a fault at {error} Copy it again.") from None
    if not re.match(rb"(\n[\x80-\xff]{0,4}.){2,3}/(job|device|host|cpu|gpu):", source.data, re.DOTALL):
        return []
    found = [
        profile
        for kind in ("RunMetadata", "StepStats")
        for profile in _profiles(source.name, protos.parse(kind, source.data))
    ]
    if not found:
        raise TfExploreError(f"{source.name} is RunMetadata that is truncated, or has no node timings. Trace it again.")
    return found[:1]


def _read_events(source: Source) -> list[Profile]:
    tagged = [event.tagged_run_metadata for event in events(source.data) if event.HasField("tagged_run_metadata")]
    found = [
        profile
        for each in tagged
        for profile in _profiles(f"{source.name} {each.tag}", protos.parse("RunMetadata", each.run_metadata))
    ]
    if not found:
        raise TfExploreError(
            f"{source.name} is an event file with no node timings. Run a step with trace_level=FULL_TRACE and add "
            "its RunMetadata, or give the profiler's xplane.pb from plugins/profile."
        )
    return found


def _profiles(name: str, message: protos.Message | None) -> list[Profile]:
    stats = getattr(message, "step_stats", message)
    devices = executions_by_device(stats) if stats is not None else {}
    return [profile_of_devices(name, devices)] if devices else []


def executions_by_device(step_stats: protos.Message) -> dict[str, list[Execution]]:
    devices = {device.device: list(map(_execution, device.node_stats)) for device in step_stats.dev_stats}
    # Newer TensorFlow adds the profiler's own view of the same work, as /host:CPU.
    return {device: own for device, own in devices.items() if own and not device.startswith("/host:")}


def _execution(node: protos.Message) -> Execution:
    name, _, op = node.node_name.partition(":")  # as a GPU stream writes it
    label = re.search(r" = (\w+)\(", node.timeline_label)
    duration = node.all_end_rel_micros
    memory = sum(allocator.total_bytes for allocator in node.memory) if node.memory else math.nan
    return Execution(
        name, label[1] if label else op.partition("#")[0] or "unknown", node.all_start_micros, duration, memory
    )
