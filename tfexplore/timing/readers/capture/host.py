"""Extracts the ops that ran on the host's CPU: in a graph, eagerly, or compiled by XLA."""

import re
from collections import defaultdict, deque
from collections.abc import Iterator

from tfexplore.runtime.backend import OpEvent
from tfexplore.timing.readers.capture.kernels import work_type
from tfexplore.timing.readers.capture.spans import NODE_AND_TYPE, Span, nested

_END = "end: "


def graph_and_eager_events(spans: list[Span]) -> tuple[list[OpEvent], list[OpEvent]]:
    """Return the graph ops and the eager ops.

    An op's time excludes the ops nested inside it on the same thread, such as a map's ops inside IteratorGetNext.
    """
    found = list(nested(span for span in spans if _node_and_type(span)))
    own = [span.duration_us for span, _ in found]
    wrappers = set()
    for span, parent in found:
        if parent is not None:
            own[parent] -= span.duration_us
            op = re.sub(r"^_Mkl(Native)?", "", _node_and_type(span)[1])
            if found[parent][0].stats.get("eager_op") == op:  # The same op was recorded at two levels.
                wrappers.add(parent)
    graph: list[OpEvent] = []
    eager: list[OpEvent] = []
    for index, (span, _) in enumerate(found):
        if index not in wrappers:
            name, op = _node_and_type(span)
            (eager if "eager_op" in span.stats else graph).append(OpEvent(name, op, span.start_us, max(0, own[index])))
    return graph, eager


def _node_and_type(span: Span) -> tuple[str, ...]:
    """Return the node name and the op type of a span, or an empty tuple if the span is not an op."""
    if node := NODE_AND_TYPE.fullmatch(span.full_name):
        return node.groups()
    op = span.stats.get("eager_op")
    return (op, op) if op and span.stats.get("is_func") not in ("1", "true") else ()


def xla_events(spans: list[Span]) -> Iterator[OpEvent]:
    """Yield the XLA instructions. If one passes its work to a thread pool, a later event marks its real end."""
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
