"""How much of each step a device works, and what it waits for in between."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

from tfexplore.timing.measurements import Wait
from tfexplore.timing.readers.capture.kernels import copy_type
from tfexplore.timing.readers.capture.spans import Interval, Span, covered_us, merged

_LONGEST_LAUNCH_US = 1000  # a longer gap between two kernels is more than the cost of launching one


def by_device(kernels: Sequence[Span]) -> list[list[Span]]:
    devices = defaultdict(list)
    for kernel in kernels:
        devices[kernel.process].append(kernel)
    return list(devices.values())


def busy_us(kernels: Sequence[Span]) -> float:
    """With a kernel or a copy; the mean over the devices."""
    devices = by_device(kernels)
    return sum(map(covered_us, devices)) / len(devices)


def waits_us(kernels: Sequence[Span], host: Sequence[Span], window: Interval) -> dict[Wait, float]:
    """The time in which no kernel computes, by its cause; the mean over the devices."""
    reading = [span for span in host if span.name.startswith("IteratorGetNext")]
    devices = by_device(kernels)
    waits: dict[Wait, float] = dict.fromkeys(Wait, 0.0)
    for own in devices:
        copying = _Times([span for span in own if copy_type(span.name)])
        feeding = _Times([*reading, *(span for span in own if copy_type(span.name) == "CopyToDevice")])
        computing = merged(span for span in own if not copy_type(span.name))
        for (_, start), (end, _) in pairwise([(0, window[0]), *computing, (window[1], 0)]):
            if end <= start:
                continue
            copied = copying.within(start, end)
            if end - start - copied < _LONGEST_LAUNCH_US:
                cause = Wait.LAUNCHES
            else:
                cause = Wait.INPUT if feeding.within(start, end) else Wait.HOST
            waits[Wait.COPIES] += copied / len(devices)
            waits[cause] += (end - start - copied) / len(devices)
    return waits


class _Times:
    def __init__(self, spans: Sequence[Span]) -> None:
        self.intervals = merged(spans)

    def within(self, start: float, end: float) -> float:
        first, last = (bisect_left(self.intervals, (moment,)) for moment in (start, end))
        near = self.intervals[max(0, first - 1) : last]
        return sum(max(0.0, min(end, stop) - max(start, begin)) for begin, stop in near)
