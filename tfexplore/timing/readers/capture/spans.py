"""What a profiler's capture holds, whether it was stored as an xplane or as a Chrome trace."""

import re
from collections.abc import Iterable
from typing import NamedTuple

NODE_AND_TYPE = re.compile(r"([^:\s]+):(_?[A-Z]\w*)")
STATS = frozenset({"tf_op", "long_name", "name", "hlo_op", "hlo_module", "eager_op", "is_func", "step_num"})

Interval = tuple[float, float]


class Span(NamedTuple):
    process: str  # such as /device:GPU:0 or /host:CPU
    lane: str  # the name of its stream or thread
    thread: int
    name: str
    start_us: float
    duration_us: float
    stats: dict[str, str]  # those in STATS

    @property
    def end_us(self) -> float:
        return self.start_us + self.duration_us

    @property
    def is_on_device(self) -> bool:
        return "/device:" in self.process and "/device:CPU" not in self.process


def merged(spans: Iterable[Span]) -> list[Interval]:
    """The times at which any of them runs, in order."""
    intervals: list[Interval] = []
    for start, end in sorted((span.start_us, span.end_us) for span in spans):
        if intervals and start <= intervals[-1][1]:
            intervals[-1] = intervals[-1][0], max(end, intervals[-1][1])
        else:
            intervals.append((start, end))
    return intervals


def covered_us(spans: Iterable[Span]) -> float:
    return sum(end - start for start, end in merged(spans))
