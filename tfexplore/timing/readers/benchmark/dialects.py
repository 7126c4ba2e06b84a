"""Interprets the numbers in a per-op table. Their meaning varies between versions that print the same header."""

from typing import NamedTuple

import numpy as np

from tfexplore.graph.tensors import Array

_FIRST_ITERATION_ONLY = (
    "This log is from a mid-2018 benchmark_model with a known bug: the rows show only the first iteration, and the "
    "percentages are wrong. The shares were recomputed from the times in the rows."
)


class Rows(NamedTuple):
    """The columns of a table as printed, and the figures from its Timings line. Times are in milliseconds."""

    names: list[str]
    avg: Array
    share: Array  # 0..1
    first: Array | None
    calls: Array | None
    mean_ms: float | None
    iterations: int | None
    sums_iterations: bool  # whether the Timings line has a count and a last value, but no mean


class Times(NamedTuple):
    time_ms: Array  # per inference
    calls: Array
    total_ms: float | None
    iterations: int | None
    note: str | None = None


def interpret(rows: Rows) -> Times:
    """Return the times per inference, according to the version of the tool that printed the table."""
    if rows.calls is not None:
        are_unnamed = all(name.startswith(("[Builtin]:", "[Delegate]:")) for name in rows.names)
        if rows.calls.min() > 0 and (rows.sums_iterations or are_unnamed):
            return _litert_totals(rows, rows.calls)
        if rows.first is not None and not rows.calls.any() and np.array_equal(rows.avg, rows.first):
            return Times(rows.avg, np.ones_like(rows.avg), rows.mean_ms, rows.iterations, _FIRST_ITERATION_ONLY)
    return _per_call(rows)


def _litert_totals(rows: Rows, calls: Array) -> Times:
    """Interpret a LiteRT table, whose calls and Timings line are totals over an unstated number of iterations."""
    iterations = int(calls.min())
    totals = rows.share * rows.mean_ms if rows.mean_ms else rows.avg * calls
    note = (
        f"LiteRT prints totals, so the times were divided by {iterations}, the smallest call count of any node. A "
        "WHILE row includes its body, whose nodes are also listed, so the op time counts loops twice."
    )
    total = rows.mean_ms / iterations if rows.mean_ms else None
    return Times(totals / iterations, calls / iterations, total, iterations, note)


def _per_call(rows: Rows) -> Times:
    """Interpret a table whose average is per call.

    Call counts are rounded down or not printed, so the % column is used where the two disagree. The 2016 tables have an
    average per iteration and no calls column, which is equivalent to one call.
    """
    calls = np.ones_like(rows.avg) if rows.calls is None else rows.calls
    time = rows.avg * calls
    is_usable = (calls > 0) & (rows.share > 0)
    total = rows.mean_ms or (float(time[is_usable].sum() / rows.share[is_usable].sum()) if is_usable.any() else None)
    if rows.mean_ms:
        by_share = rows.share * rows.mean_ms
        rounding = 0.00051 * np.maximum(calls, 1) + 0.0000051 * rows.mean_ms + 0.002 * by_share
        # Whole microseconds are too imprecise for this table.
        is_coarse = abs(time.sum() - by_share.sum()) > 0.005 * by_share.sum()
        time = np.where(is_coarse | (time == 0) | (np.abs(time - by_share) > rounding), by_share, time)
    elif total:
        time = np.where(calls == 0, rows.share * total, time)
    is_known = (calls > 0) & (rows.calls is not None)
    return Times(time, np.where(is_known, calls, np.nan), total, rows.iterations)
