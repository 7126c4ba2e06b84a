"""The time spans of a profiler capture, which can come from an xplane file or from a Chrome trace."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

NODE_AND_TYPE = re.compile(r"([^:\s]+):(_?[A-Z]\w*)")
STATS = frozenset(
    {"tf_op", "long_name", "name", "hlo_op", "hlo_module", "eager_op", "is_func", "step_num"}
    | {"id", "autotune", "parallelism", "element_size"}  # These describe tf.data's iterators and functions.
)

Interval = tuple[float, float]


class Span(NamedTuple):
    process: str  # such as /device:GPU:0 or /host:CPU
    lane: str  # the name of its stream or thread
    thread: int
    name: str
    start_us: float
    duration_us: float
    stats: dict[str, str]  # only the keys in STATS

    @property
    def end_us(self) -> float:
        return self.start_us + self.duration_us

    @property
    def full_name(self) -> str:
        return self.stats.get("long_name", self.name)

    def contains(self, later: "Span") -> bool:
        # End times are rounded, so the midpoint of the later span is compared.
        return self.thread == later.thread and later.start_us + later.duration_us / 2 <= self.end_us

    @property
    def is_on_device(self) -> bool:
        return "/device:" in self.process and "/device:CPU" not in self.process


def nested(spans: Iterable[Span]) -> Iterator[tuple[Span, int | None]]:
    """Yield the spans sorted by thread and start time, each with the position of its parent in that order."""
    ordered = sorted(spans, key=lambda span: (span.thread, span.start_us, -span.duration_us))
    enclosing: list[int] = []
    for index, span in enumerate(ordered):
        while enclosing and not ordered[enclosing[-1]].contains(span):
            enclosing.pop()
        yield span, enclosing[-1] if enclosing else None
        enclosing.append(index)


def merged(spans: Iterable[Span]) -> list[Interval]:
    """Return the union of the spans, as sorted intervals that do not overlap."""
    intervals: list[Interval] = []
    for start, end in sorted((span.start_us, span.end_us) for span in spans):
        if intervals and start <= intervals[-1][1]:
            intervals[-1] = intervals[-1][0], max(end, intervals[-1][1])
        else:
            intervals.append((start, end))
    return intervals


def covered_us(spans: Iterable[Span]) -> float:
    return sum(end - start for start, end in merged(spans))
