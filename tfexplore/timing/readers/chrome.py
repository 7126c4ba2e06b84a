"""Chrome traces: TensorFlow's timelines and profiler traces, ONNX Runtime's profiles, and our own."""

import json
import re
from collections import defaultdict
from typing import Any

from tfexplore.errors import TfExploreError
from tfexplore.files import Source
from tfexplore.runtime.backend import OpEvent
from tfexplore.timing.measurements import Spread
from tfexplore.timing.profile import Profile
from tfexplore.timing.readers import saved
from tfexplore.timing.readers.events import profile_of, profile_of_capture, profile_of_devices
from tfexplore.timing.readers.xplane import NODE_AND_TYPE

TraceEvent = dict[str, Any]


def read(source: Source) -> list[Profile]:
    if not re.match(r'\s*[\[{].*"(traceEvents|ph|displayTimeUnit|otherData)"\s*:', source.head, re.DOTALL):
        return []
    try:
        trace = json.loads(source.text)
        if isinstance(trace, dict) and (profile := saved.restore(trace, source.name)):
            return [profile]
        events = trace["traceEvents"] if isinstance(trace, dict) else trace
        spans = [event for event in events if event.get("ph") == "X" and event.get("args") and "dur" in event]
        profile = (
            _onnx_runtime(source.name, spans, events)
            or _profiler(source.name, spans)
            or _timeline(source.name, spans, events)
        )
    except (json.JSONDecodeError, RecursionError) as error:
        raise TfExploreError(f"{source.name} is a truncated or damaged trace: {error}. Copy it again.") from None
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise TfExploreError(f"{source.name} is a trace with a malformed event ({error!r}). Export it again.") from None
    if profile is None:
        raise TfExploreError(f"{source.name} is a Chrome trace with no ops in it. Trace a step while the model runs.")
    return [profile]


def _op_event(event: TraceEvent, name: str, op: str) -> OpEvent:
    return OpEvent(str(name), str(op), float(event["ts"]), float(event["dur"]))


def _onnx_runtime(name: str, spans: list[TraceEvent], events: list[TraceEvent]) -> Profile | None:
    kernels = [event for event in spans if event["name"].endswith("_kernel_time")]
    if not kernels:
        return None
    runs = [event for event in events if event.get("name") == "model_run"]
    op_events = [_op_event(e, e["name"].removesuffix("_kernel_time"), e["args"]["op_name"]) for e in kernels]
    profile = profile_of(name, op_events, [float(run["ts"]) for run in runs])
    if times := [float(run["dur"]) / 1000 for run in runs]:
        profile.spread = Spread.of(times)
        profile.latency_ms, profile.warmup_ms = profile.spread.mean_ms, times[0]
    profile.notes.append("ONNX Runtime renames nodes as it optimises, and its figures include the cold first run.")
    return profile


def _profiler(name: str, spans: list[TraceEvent]) -> Profile | None:
    for key in ("tf_op", "long_name"):  # GPU kernels, if there are any; else the host's ops
        named = ((event, NODE_AND_TYPE.fullmatch(str(event["args"].get(key)))) for event in spans)
        if op_events := [_op_event(event, *match.groups()) for event, match in named if match]:
            return profile_of_capture(name, op_events)
    return None


def _timeline(name: str, spans: list[TraceEvent], events: list[TraceEvent]) -> Profile | None:
    processes = {event["pid"]: event["args"]["name"] for event in events if event.get("name") == "process_name"}
    devices = defaultdict(list)
    for event in (event for event in spans if "name" in event["args"]):
        device = str(processes.get(event.get("pid"), event.get("pid")))
        devices[device].append(_op_event(event, event["args"]["name"], event["args"].get("op", event["name"])))
    return profile_of_devices(name, devices) if devices else None
