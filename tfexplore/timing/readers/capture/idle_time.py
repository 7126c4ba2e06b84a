"""Finds the causes of a device's idle time."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

from tfexplore.timing.measurements import Wait
from tfexplore.timing.readers.capture.kernels import copy_type
from tfexplore.timing.readers.capture.spans import Interval, Span, merged

_MAX_LAUNCH_GAP_US = 1000  # A longer gap between two kernels cannot be explained by the cost of a launch.


def by_device(kernels: Sequence[Span]) -> list[list[Span]]:
    devices = defaultdict(list)
    for kernel in kernels:
        devices[kernel.process].append(kernel)
    return list(devices.values())


def waits_us(devices: Sequence[list[Span]], host: Sequence[Span], window: Interval) -> dict[Wait, float]:
    """Return the time in which no kernel runs, by cause, averaged over the kernel lists of the `devices`."""
    reading = [span for span in host if span.name.startswith("IteratorGetNext")]
    waits: dict[Wait, float] = dict.fromkeys(Wait, 0.0)
    for own in devices:
        copying = merged(span for span in own if copy_type(span.name))
        feeding = merged([*reading, *(span for span in own if copy_type(span.name) == "CopyToDevice")])
        computing = merged(span for span in own if not copy_type(span.name))
        for (_, start), (end, _) in pairwise([(0, window[0]), *computing, (window[1], 0)]):
            if end <= start:
                continue
            copied = _overlap_us(copying, start, end)
            if end - start - copied < _MAX_LAUNCH_GAP_US:
                cause = Wait.LAUNCHES
            else:
                cause = Wait.INPUT if _overlap_us(feeding, start, end) else Wait.HOST
            waits[Wait.COPIES] += copied / len(devices)
            waits[cause] += (end - start - copied) / len(devices)
    return waits


def _overlap_us(intervals: list[Interval], start: float, end: float) -> float:
    """Return how much of the time from `start` to `end` the sorted intervals cover."""
    first, last = (bisect_left(intervals, (moment,)) for moment in (start, end))
    return sum(max(0.0, min(end, stop) - max(start, begin)) for begin, stop in intervals[max(0, first - 1) : last])
