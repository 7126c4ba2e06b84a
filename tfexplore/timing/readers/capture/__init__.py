"""Makes a Profile of a profiler's capture: of the device's kernels if it has any, else of the host's ops."""

from collections import Counter, defaultdict
from statistics import median

from tfexplore.graph.op_types import Category, op_category
from tfexplore.runtime.backend import OpEvent
from tfexplore.timing.measurements import INPUT_PIPELINE, DeviceUse, Spread
from tfexplore.timing.profile import Profile
from tfexplore.timing.readers.capture import host, idling
from tfexplore.timing.readers.capture.dataset import profile_of_dataset
from tfexplore.timing.readers.capture.iterators import TracedStage, elements_taken, traced_stages
from tfexplore.timing.readers.capture.kernels import device_spans, kernel_event
from tfexplore.timing.readers.capture.spans import Span, covered_us
from tfexplore.timing.readers.capture.steps import Steps, find_steps
from tfexplore.timing.readers.events import note_if_thin, profile_of, without_callers
from tfexplore.utils.formatting import listed, milliseconds

_RUNNING = ("EagerExecute", "SessionRun")


def profile_of_capture(name: str, spans: list[Span]) -> Profile | None:
    """None if no op ran."""
    kernels = device_spans(spans)
    stages = traced_stages(spans)
    fed_by = profile_of_dataset(name, stages, elements_taken(spans, stages)) if stages else None
    if fed_by and not kernels and _only_iterates(spans, stages):
        return fed_by
    profile = _of_device(name, spans, kernels) if kernels else _of_host(name, spans)
    if profile and fed_by:
        profile.subgraphs[INPUT_PIPELINE] = fed_by
    return profile


def _only_iterates(spans: list[Span], stages: list[TracedStage]) -> bool:
    """Whether next to nothing ran but the data set, and the calls that take its elements."""
    graph, eager = host.graph_and_eager_events(spans)
    events = without_callers([*graph, *eager, *host.xla_events(spans)])
    within = {event.name for stage in stages for event in stage.ops}
    others = [event for event in events if event.name not in within and op_category(event.op) is not Category.INPUT]
    taken = max(len(stages[-1].calls), 1)
    return all(count < taken / 2 for count in Counter(event.name for event in others).values())


def _of_device(name: str, spans: list[Span], kernels: list[Span]) -> Profile:
    events = list(map(kernel_event, kernels))
    steps = find_steps(spans, events)
    profile = _stepped(name, without_callers(events), steps)
    count, start = len(steps.starts_us), steps.starts_us[0]
    end = max(kernel.end_us for kernel in kernels)
    if steps.times_ms:
        end = max(end, steps.starts_us[-1] + 1000 * steps.times_ms[-1])
    elif steps.periods_ms:
        profile.spread = Spread.of(steps.periods_ms)
        profile.latency_ms = profile.spread.mean_ms
        profile.notes.append("The latency is the time from the start of one step to that of the next.")
        end = max(end, steps.starts_us[-1] + 1000 * median(steps.periods_ms))
    busy_ms, window_ms = idling.busy_us(kernels) / count / 1000, (end - start) / count / 1000
    waits = idling.waits_us(kernels, [span for span in spans if not span.is_on_device], (start, end))
    streams: dict[str, str] = {}
    names: dict[str, dict[str, None]] = defaultdict(dict)
    has_several = len(idling.by_device(kernels)) > 1
    for event, kernel in zip(events, kernels, strict=True):
        streams.setdefault(event.name, f"{kernel.process} {kernel.lane}" if has_several else kernel.lane)
        names[event.name][kernel.name] = None
    profile.device = DeviceUse(
        busy_ms=busy_ms,
        idle_ms=max(0.0, window_ms - busy_ms),
        waits_ms={str(cause): time / count / 1000 for cause, time in waits.items()},
        streams=streams,
        kernels={row: list(own) for row, own in names.items()},
    )
    profile.notes.append("The rows are the device's kernels and copies. What ran on the host is left out.")
    if (window := profile.latency_ms) and window_ms > 1.2 * window:
        profile.notes.append(
            f"The markers cover {milliseconds(window)} of each step's {milliseconds(window_ms)}: the host either does "
            "not wait for the device within them, or does more between them."
        )
    return profile


def _of_host(name: str, spans: list[Span]) -> Profile | None:
    graph, eager = host.graph_and_eager_events(spans)
    compiled = without_callers([*graph, *host.xla_events(spans)])
    if not (compiled or eager):
        return None
    steps, counts = find_steps(spans, [*compiled, *eager]), Counter(event.name for event in eager)
    # Around a traced function, eager ops that run less often than it are its set-up, such as making an iterator.
    set_up = [op for op, count in counts.items() if compiled and count < len(steps.starts_us)]
    profile = _stepped(name, [*compiled, *(event for event in eager if event.name not in set_up)], steps)
    if set_up:
        time_ms = sum(event.duration_us for event in eager if event.name in set_up) / 1000
        profile.notes.append(f"Left out are {milliseconds(time_ms)} in all of set-up ops: {listed(set_up)}.")
    if len(set_up) < len(counts):
        profile.notes.append("Eager ops have no names, so all those of one type share a row.")
    note_if_thin(profile, covered_us(span for span in spans if span.name.startswith(_RUNNING)))
    return profile


def _stepped(name: str, events: list[OpEvent], steps: Steps) -> Profile:
    profile = profile_of(name, events, steps.starts_us)
    if steps.times_ms:
        profile.spread = Spread.of(steps.times_ms)
        profile.latency_ms = profile.spread.mean_ms
    if steps.note:
        profile.notes.append(steps.note)
    return profile
