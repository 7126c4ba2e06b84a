"""What a per-op table's numbers mean. The header alone does not always tell."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tfexplore.graph.tensors import Array


class Rows(NamedTuple):
    """A table as printed, and the Timings line that goes with it, in milliseconds."""

    names: list[str]
    avg: Array
    share: Array  # 0..1
    first: Array | None
    calls: Array | None
    mean_ms: float | None
    iterations: int | None
    sums_iterations: bool  # the Timings line has a count and a last value, but no mean


class Meaning(NamedTuple):
    time_ms: Array  # per inference
    calls: Array
    total_ms: float | None
    iterations: int | None
    note: str | None = None


class Dialect(NamedTuple):
    applies: Callable[[Rows], bool]
    read: Callable[[Rows], Meaning]


def _is_litert(rows: Rows) -> bool:
    unnamed = all(name.startswith(("[Builtin]:", "[Delegate]:")) for name in rows.names)
    return rows.calls is not None and rows.calls.min() > 0 and (rows.sums_iterations or unnamed)


def _litert(rows: Rows) -> Meaning:
    """Times called and the Timings line are totals over all iterations, whose number is not printed."""
    assert rows.calls is not None
    iterations = int(rows.calls.min())
    totals = rows.share * rows.mean_ms if rows.mean_ms else rows.avg * rows.calls
    note = (
        f"LiteRT prints totals, which are divided by {iterations}, the calls of its least-called node. A WHILE "
        "row includes its body, whose rows are listed too, so op time counts loops twice."
    )
    total = rows.mean_ms / iterations if rows.mean_ms else None
    return Meaning(totals / iterations, rows.calls / iterations, total, iterations, note)


def _has_2018_defect(rows: Rows) -> bool:
    if rows.calls is None or rows.first is None:
        return False
    return not rows.calls.any() and np.array_equal(rows.avg, rows.first)


def _first_iteration_only(rows: Rows) -> Meaning:
    note = (
        "This log has the defect of mid-2018: its rows hold the first iteration only, and its percentages are "
        "wrong. Times are the rows' own, and shares are worked out from them."
    )
    return Meaning(rows.avg, np.ones_like(rows.avg), rows.mean_ms, rows.iterations, note)


def _per_call(rows: Rows) -> Meaning:
    """avg is per call. Calls are rounded down, or not printed, so the % column has the last word."""
    calls = np.ones_like(rows.avg) if rows.calls is None else rows.calls
    time = rows.avg * calls
    sound = (calls > 0) & (rows.share > 0)
    total = rows.mean_ms or (float(time[sound].sum() / rows.share[sound].sum()) if sound.any() else None)
    if rows.mean_ms:
        by_share = rows.share * rows.mean_ms
        rounding = 0.00051 * np.maximum(calls, 1) + 0.0000051 * rows.mean_ms + 0.002 * by_share
        is_coarse = abs(time.sum() - by_share.sum()) > 0.005 * by_share.sum()  # microseconds are too rough here
        time = np.where(is_coarse | (time == 0) | (np.abs(time - by_share) > rounding), by_share, time)
    elif total:
        time = np.where(calls == 0, rows.share * total, time)
    unknown = np.full_like(rows.avg, np.nan)
    return Meaning(time, unknown if rows.calls is None else np.where(calls > 0, calls, np.nan), total, rows.iterations)


_DIALECTS = [
    Dialect(_is_litert, _litert),
    Dialect(_has_2018_defect, _first_iteration_only),
    Dialect(lambda _: True, _per_call),  # 2016's avg is per iteration, which is the same with no calls column
]


def meaning_of(rows: Rows) -> Meaning:
    return next(dialect.read(rows) for dialect in _DIALECTS if dialect.applies(rows))
