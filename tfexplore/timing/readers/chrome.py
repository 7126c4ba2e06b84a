"""Reads Chrome traces: TensorFlow timelines and profiler traces, ONNX Runtime profiles, and saved profiles."""

import json
import re
from collections import defaultdict
from typing import Any

from tfexplore.errors import TfExploreError
from tfexplore.files import Source
from tfexplore.runtime.backend import OpEvent
from tfexplore.timing.profile import Profile
from tfexplore.timing.readers import saved
from tfexplore.timing.readers.capture import profile_of_capture
from tfexplore.timing.readers.capture.spans import STATS, Span
from tfexplore.timing.readers.events import note_missing_time, profile_of, profile_of_devices

TraceEvent = dict[str, Any]


def read(source: Source) -> list[Profile]:
    if not re.match(r'\s*[\[{].*"(traceEvents|ph|displayTimeUnit|otherData)"\s*:', source.head, re.DOTALL):
        return []
    try:
        trace = json.loads(source.text)
        if isinstance(trace, dict) and (profile := saved.restore(trace, source.name)):
            return [profile]
        events = trace["traceEvents"] if isinstance(trace, dict) else trace
        profile = _onnx_runtime(source.name, events) or _profiler(source.name, events) or _timeline(source.name, events)
    except (json.JSONDecodeError, RecursionError) as error:
        raise TfExploreError(f"{source.name} is a truncated or damaged trace: {error}. Copy it again.") from None
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise TfExploreError(f"{source.name} is a trace with a malformed event ({error!r}). Export it again.") from None
    if profile is None:
        raise TfExploreError(f"{source.name} is a Chrome trace with no ops in it. Trace a step while the model runs.")
    return [profile]


def _spans_with_args(events: list[TraceEvent]) -> list[TraceEvent]:
    return [event for event in events if event.get("ph") == "X" and event.get("args") and "dur" in event]


def _op_event(event: TraceEvent, name: str, op: str) -> OpEvent:
    return OpEvent(str(name), str(op), float(event["ts"]), float(event["dur"]))


def _onnx_runtime(name: str, events: list[TraceEvent]) -> Profile | None:
    kernels = [event for event in _spans_with_args(events) if event["name"].endswith("_kernel_time")]
    if not kernels:
        return None
    runs = [event for event in events if event.get("name") == "model_run"]
    op_events = [_op_event(e, e["name"].removesuffix("_kernel_time"), e["args"]["op_name"]) for e in kernels]
    profile = profile_of(name, op_events, [float(run["ts"]) for run in runs])
    if times := [float(run["dur"]) / 1000 for run in runs]:
        profile.set_latency(times)
        profile.warmup_ms = times[0]
        note_missing_time(profile, 1000 * sum(times))
    profile.notes.append("ONNX Runtime renames nodes when it optimises a model. The times include the warm-up run.")
    return profile


def _profiler(name: str, events: list[TraceEvent]) -> Profile | None:
    processes = _process_names(events)
    lanes = {(e["pid"], e["tid"]): str(e["args"]["name"]) for e in events if e.get("name") == "thread_name"}
    spans = []
    for event in events:
        if event.get("ph") == "X" and "dur" in event:
            process, thread = processes.get(event.get("pid"), ""), event.get("tid", 0)
            stats = {key: str(value) for key, value in (event.get("args") or {}).items() if key in STATS}
            lane = lanes.get((event.get("pid"), thread), "")
            start_us, duration_us = float(event["ts"]), float(event["dur"])
            spans.append(Span(process, lane, thread, str(event["name"]), start_us, duration_us, stats))
    is_capture = any(span.stats.keys() - {"name", "id"} for span in spans)  # Timeline events have only a name.
    return profile_of_capture(name, spans) if is_capture else None


def _process_names(events: list[TraceEvent]) -> dict[object, str]:
    return {event["pid"]: str(event["args"]["name"]) for event in events if event.get("name") == "process_name"}


def _timeline(name: str, events: list[TraceEvent]) -> Profile | None:
    processes = _process_names(events)
    devices = defaultdict(list)
    for event in (event for event in _spans_with_args(events) if "name" in event["args"]):
        device = str(processes.get(event.get("pid"), event.get("pid")))
        devices[device].append(_op_event(event, event["args"]["name"], event["args"].get("op", event["name"])))
    if not devices:
        return None
    profile = profile_of_devices(name, devices)
    others = (event for event in events if event.get("ph") == "X" and "name" not in (event.get("args") or ()))
    note_missing_time(profile, max((float(event.get("dur", 0)) for event in others), default=0))
    return profile
