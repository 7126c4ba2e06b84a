"""Converts a profiler capture to a Profile. The rows are the device's kernels if there are any, or else host ops."""

from collections import Counter, defaultdict
from itertools import pairwise
from statistics import fmean, median

from tfexplore.graph.op_types import Category, op_category
from tfexplore.runtime.backend import OpEvent
from tfexplore.timing.measurements import INPUT_PIPELINE, DeviceUse
from tfexplore.timing.profile import Profile
from tfexplore.timing.readers.capture import host, idle_time
from tfexplore.timing.readers.capture.dataset import profile_of_dataset
from tfexplore.timing.readers.capture.iterators import TracedStage, elements_taken, traced_stages
from tfexplore.timing.readers.capture.kernels import device_spans, kernel_event
from tfexplore.timing.readers.capture.spans import Span, covered_us
from tfexplore.timing.readers.capture.steps import Steps, find_steps
from tfexplore.timing.readers.events import note_missing_time, profile_of, without_callers
from tfexplore.utils.formatting import format_list, milliseconds

_EXECUTION_SPANS = ("EagerExecute", "SessionRun")
# Step markers always leave small gaps, so a note is added only if a step is clearly longer than its marker.
_MAX_STEP_TO_MARKER_RATIO = 1.2


def profile_of_capture(name: str, spans: list[Span]) -> Profile | None:
    """Return the profile of a capture, or None if no op ran."""
    kernels = device_spans(spans)
    stages = traced_stages(spans)
    pipeline = profile_of_dataset(name, stages, elements_taken(spans, stages)) if stages else None
    if pipeline and not kernels and _only_iterates(spans, stages):
        return pipeline
    profile = _device_profile(name, spans, kernels) if kernels else _host_profile(name, spans)
    if profile and pipeline:
        profile.subgraphs[INPUT_PIPELINE] = pipeline
    return profile


def _only_iterates(spans: list[Span], stages: list[TracedStage]) -> bool:
    """Return whether the capture contains almost nothing except a data set and the calls that read it."""
    graph, eager = host.graph_and_eager_events(spans)
    events = without_callers([*graph, *eager, *host.xla_events(spans)])
    within = {event.name for stage in stages for event in stage.ops}
    others = [event for event in events if event.name not in within and op_category(event.op) is not Category.INPUT]
    taken = max(len(stages[-1].calls), 1)
    return all(count < taken / 2 for count in Counter(event.name for event in others).values())


def _device_profile(name: str, spans: list[Span], kernels: list[Span]) -> Profile:
    events = list(map(kernel_event, kernels))
    devices = idle_time.by_device(kernels)
    busiest = max(devices, key=len)[0].process  # Every device runs each step, so the steps are counted on one.
    steps = find_steps(
        spans, [event for event, kernel in zip(events, kernels, strict=True) if kernel.process == busiest]
    )
    profile = _profile_per_step(name, without_callers(events), steps)
    count, start = len(steps.starts_us), steps.starts_us[0]
    end = max(kernel.end_us for kernel in kernels)
    if steps.times_ms:
        end = max(end, steps.starts_us[-1] + 1000 * steps.times_ms[-1])
    elif count > 1:
        periods_ms = [(later - earlier) / 1000 for earlier, later in pairwise(steps.starts_us)]
        profile.set_latency(periods_ms)
        profile.notes.append("The latency is the time from the start of one step to the start of the next.")
        end = max(end, steps.starts_us[-1] + 1000 * median(periods_ms))
    busy_ms, window_ms = fmean(map(covered_us, devices)) / count / 1000, (end - start) / count / 1000
    waits = idle_time.waits_us(devices, [span for span in spans if not span.is_on_device], (start, end))
    streams: dict[str, str] = {}
    names: dict[str, dict[str, None]] = defaultdict(dict)
    for event, kernel in zip(events, kernels, strict=True):
        streams.setdefault(event.name, f"{kernel.process} {kernel.lane}" if len(devices) > 1 else kernel.lane)
        names[event.name][kernel.name] = None
    profile.device = DeviceUse(
        busy_ms=busy_ms,
        idle_ms=max(0.0, window_ms - busy_ms),
        waits_ms={str(cause): time / count / 1000 for cause, time in waits.items()},
        streams=streams,
        kernels={row: list(own) for row, own in names.items()},
    )
    profile.notes.append("The rows are the device's kernels and copies. Work on the host is not included.")
    if profile.latency_ms and window_ms > _MAX_STEP_TO_MARKER_RATIO * profile.latency_ms:
        profile.notes.append(
            f"The step markers cover only {milliseconds(profile.latency_ms)} of each {milliseconds(window_ms)} step. "
            "The host either does not wait for the device inside a marked step, or does other work between steps."
        )
    return profile


def _host_profile(name: str, spans: list[Span]) -> Profile | None:
    graph, eager = host.graph_and_eager_events(spans)
    compiled = without_callers([*graph, *host.xla_events(spans)])
    if not (compiled or eager):
        return None
    steps, counts = find_steps(spans, [*compiled, *eager]), Counter(event.name for event in eager)
    # Eager ops that run less often than a traced function are set-up work, such as creating an iterator.
    set_up = [op for op, count in counts.items() if compiled and count < len(steps.starts_us)]
    profile = _profile_per_step(name, [*compiled, *(event for event in eager if event.name not in set_up)], steps)
    if set_up:
        total = milliseconds(sum(event.duration_us for event in eager if event.name in set_up) / 1000)
        profile.notes.append(f"Set-up ops, which took {total} in total, are excluded: {format_list(set_up)}.")
    if len(set_up) < len(counts):
        profile.notes.append("Eager ops have no names, so all eager ops of the same type share one row.")
    note_missing_time(profile, covered_us(span for span in spans if span.name.startswith(_EXECUTION_SPANS)))
    return profile


def _profile_per_step(name: str, events: list[OpEvent], steps: Steps) -> Profile:
    profile = profile_of(name, events, steps.starts_us)
    profile.set_latency(steps.times_ms)
    profile.notes += steps.notes
    return profile
