"""Divides a capture into steps, using its step markers or else the number of times that its ops repeat."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from tfexplore.runtime.backend import OpEvent
from tfexplore.timing.readers.capture.spans import Span
from tfexplore.utils.formatting import format_count

# Most ops run once per step, or a whole number of times. The remaining share allows for set-up ops and branches.
_MIN_REGULAR_SHARE = 0.8


class Steps(NamedTuple):
    starts_us: list[float]
    times_ms: list[float]  # the duration of each step marker; empty if the markers are missing or incomplete
    notes: list[str]


def find_steps(spans: Sequence[Span], events: Sequence[OpEvent]) -> Steps:
    markers, counts = _markers(spans), Counter(event.name for event in events)
    repeats = _repeats(counts)
    # The profiler may start or stop in the middle of a step. The ops then run more often than there are markers.
    if markers and (repeats <= len(markers) or repeats % len(markers) == 0):
        return Steps([span.start_us for span in markers], [span.duration_us / 1000 for span in markers], [])
    marked = f"marks only {format_count(len(markers), 'step')}" if markers else "has no step markers"
    note = f"Times are divided by {format_count(repeats, 'step')}, the usual number of calls per op."
    regular = (event for event in events if counts[event.name] % repeats == 0)
    first = min(regular, key=lambda event: event.start_us).name
    starts = sorted(event.start_us for event in events if event.name == first)
    return Steps(starts[:: len(starts) // repeats], [], [f"{note} The capture {marked}."])


def _markers(spans: Sequence[Span]) -> list[Span]:
    """Return the step markers. If several kinds exist, such as epochs and batches, use the most frequent kind."""
    kinds: dict[tuple[str, int, str], list[Span]] = defaultdict(list)
    for span in spans:
        if "step_num" in span.stats or (span.is_on_device and span.lane == "Steps"):
            kinds[span.process, span.thread, span.name.rstrip("0123456789 ")].append(span)
    chosen = max(kinds.values(), key=lambda kind: (not kind[0].is_on_device, len(kind)), default=[])
    return sorted(chosen, key=lambda span: span.start_us)


def _repeats(counts: Counter[str]) -> int:
    """Return the largest call count that divides nearly all the counts, or else the smallest common count."""
    frequencies = Counter(counts.values())

    def share_divided_by(divisor: int) -> float:
        return sum(names for count, names in frequencies.items() if count % divisor == 0) / len(counts)

    dividing = [count for count in frequencies if count > 1 and share_divided_by(count) > _MIN_REGULAR_SHARE]
    common = [count for count, names in frequencies.items() if names >= 0.2 * len(counts)]
    return max(dividing, default=min(common, default=frequencies.most_common(1)[0][0]))
