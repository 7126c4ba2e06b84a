"""Assigns overlapping intervals to separate lanes of a timeline."""

import heapq


def lanes(starts: list[float], durations: list[float], tolerance: float = 0.002) -> list[int]:
    """Return the lowest free lane, counted from 1, for each interval. The intervals must be sorted by start.

    An overlap up to `tolerance` is ignored, because logs round times to 0.001 ms.
    """
    free: list[int] = []
    busy: list[tuple[float, int]] = []
    taken = []
    for start, duration in zip(starts, durations, strict=True):
        while busy and busy[0][0] <= start + tolerance:
            heapq.heappush(free, heapq.heappop(busy)[1])
        taken.append(heapq.heappop(free) if free else len(busy) + 1)
        heapq.heappush(busy, (start + duration, taken[-1]))
    return taken
