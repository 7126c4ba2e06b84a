"""The TensorFlow profiler's xplane.pb."""

import re
from collections.abc import Iterator

from tfexplore import protos
from tfexplore.errors import TfExploreError
from tfexplore.files import Source
from tfexplore.protos.messages import XPlane, XSpace
from tfexplore.runtime.backend import OpEvent
from tfexplore.timing.profile import Profile
from tfexplore.timing.readers.events import profile_of_capture

NODE_AND_TYPE = re.compile(r"([^:\s]+):(_?[A-Z]\w*)")


def read(source: Source) -> list[Profile]:
    if not re.match(rb"\n[\x80-\xff]{0,4}.(\x08.{1,10}?)?\x12.(/host:|/device:|Host |Task )", source.data, re.DOTALL):
        return []
    if (space := protos.parse(XSpace, source.data)) is None:
        raise TfExploreError(f"{source.name} is a truncated or damaged xplane profile. Copy it again.")
    kernels = [each for plane in space.planes if plane.name.startswith("/device:") for each in _events(plane)]
    events = kernels or [each for plane in space.planes for each in _events(plane)]
    if not events:
        raise TfExploreError(f"{source.name} is an xplane profile with no ops in it. Profile while the model runs.")
    return [profile_of_capture(source.name, events)]


def _events(plane: XPlane) -> Iterator[OpEvent]:
    """A host's event is named after its op. A device's kernel names its op in a statistic."""
    names = {key: metadata.name for key, metadata in plane.event_metadata.items()}
    texts = {key: metadata.name for key, metadata in plane.stat_metadata.items()}
    lines = [line for line in plane.lines if line.name.startswith("Stream")] or plane.lines  # the rest are derived
    for line in lines:
        for event in line.events:
            stats = (stat for stat in event.stats if texts.get(stat.metadata_id) == "tf_op")
            launcher = next((stat.str_value or texts.get(stat.ref_value) for stat in stats), None)
            if match := NODE_AND_TYPE.fullmatch(launcher or names.get(event.metadata_id, "")):
                start = line.timestamp_ns / 1e3 + event.offset_ps / 1e6
                yield OpEvent(match[1], match[2], start, event.duration_ps / 1e6)
