"""The ops that ran on the host's CPU: in a graph, eagerly, or compiled by XLA."""

from collections import defaultdict, deque
from collections.abc import Iterator

from tfexplore.runtime.backend import OpEvent
from tfexplore.timing.readers.capture.kernels import work_type
from tfexplore.timing.readers.capture.spans import NODE_AND_TYPE, Span

_END = "end: "


def graph_and_eager_events(spans: list[Span]) -> tuple[list[OpEvent], list[OpEvent]]:
    """An op's time leaves out that of the ops which ran within it on its thread, as a map's do in IteratorGetNext."""
    threads: dict[int, list[tuple[OpEvent, bool]]] = defaultdict(list)
    for span in spans:
        if node := NODE_AND_TYPE.fullmatch(span.stats.get("long_name", span.name)):
            threads[span.thread].append((OpEvent(node[1], node[2], span.start_us, span.duration_us), False))
        elif (op := span.stats.get("eager_op")) and span.stats.get("is_func") not in ("1", "true"):
            threads[span.thread].append((OpEvent(op, op, span.start_us, span.duration_us), True))
    graph: list[OpEvent] = []
    eager: list[OpEvent] = []
    for found in threads.values():
        for event, is_eager in _own_times(found):
            (eager if is_eager else graph).append(event)
    return graph, eager


def _own_times(events: list[tuple[OpEvent, bool]]) -> Iterator[tuple[OpEvent, bool]]:
    events = sorted(events, key=lambda pair: (pair[0].start_us, -pair[0].duration_us))
    own = [event.duration_us for event, _ in events]
    around: list[int] = []
    wrappers = set()
    for index, (event, _) in enumerate(events):
        while around and events[around[-1]][0].end_us < event.end_us:
            around.pop()
        if around:
            own[around[-1]] -= event.duration_us
            if events[around[-1]][1] and events[around[-1]][0].op == event.op:  # one op, recorded at two levels
                wrappers.add(around[-1])
        around.append(index)
    for index, (event, is_eager) in enumerate(events):
        if index not in wrappers:
            yield event._replace(duration_us=max(0.0, own[index])), is_eager


def xla_events(spans: list[Span]) -> Iterator[OpEvent]:
    """An instruction that hands its work to a thread pool returns at once, and a later event marks its real end."""
    ends: dict[str, deque[float]] = defaultdict(deque)
    for span in sorted((span for span in spans if span.name.startswith(_END)), key=lambda span: span.start_us):
        ends[span.name.removeprefix(_END)].append(span.start_us)
    for span in sorted((span for span in spans if "hlo_op" in span.stats), key=lambda span: span.start_us):
        instruction, pending = span.stats["hlo_op"], ends[span.name]
        while pending and pending[0] < span.start_us:
            pending.popleft()
        end = max(span.end_us, pending.popleft()) if pending else span.end_us
        module = span.stats.get("hlo_module", "").partition("__XlaMustCompile")[0]
        name = f"{module}/{instruction}".lstrip("/")
        yield OpEvent(name, work_type(instruction) or "Kernel", span.start_us, end - span.start_us)
