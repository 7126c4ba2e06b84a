"""The timing loop behind every latency that tfexplore measures."""

import math
from collections.abc import Callable, Sequence
from time import perf_counter
from typing import NamedTuple

import numpy as np

from tfexplore.graph.tensors import Array


class Schedule(NamedTuple):
    """How often to run each function. In one round, each function is warmed up and then timed `runs` times.

    The warm-up lasts for `warm_up_runs` runs and for `warm_up_seconds`, whichever is longer. After `min_rounds`,
    more rounds follow until there are `max_rounds` or the time limit has passed.
    """

    runs: int
    warm_up_runs: int = 0
    min_rounds: int = 1
    max_rounds: int = 1
    max_seconds: float = math.inf
    warm_up_seconds: float = 0


# The warm-up run reloads the CPU caches, and lets the other model's threads stop spinning.
COMPARISON = Schedule(runs=3, warm_up_runs=1, min_rounds=12, max_rounds=60, max_seconds=1.5)


def time_calls(calls: Sequence[Callable[[], object]], schedule: Schedule) -> Array:
    """Return the duration of each timed run in milliseconds, with the shape (rounds, calls, runs).

    The calls are interleaved, and their order is reversed in every second round, so that a change in the machine's
    speed affects all of them equally.
    """
    rounds: list[list[list[float]]] = []
    deadline = perf_counter() + schedule.max_seconds
    while len(rounds) < schedule.min_rounds or (len(rounds) < schedule.max_rounds and perf_counter() < deadline):
        direction = -1 if len(rounds) % 2 else 1
        rounds.append([_time_call(call, schedule) for call in calls[::direction]][::direction])
    return np.array(rounds)


def _time_call(call: Callable[[], object], schedule: Schedule) -> list[float]:
    def duration_ms() -> float:
        start = perf_counter()
        call()
        return 1000 * (perf_counter() - start)

    warm_up_ms = sum(duration_ms() for _ in range(schedule.warm_up_runs))
    while warm_up_ms < 1000 * schedule.warm_up_seconds:
        warm_up_ms += duration_ms()
    return [duration_ms() for _ in range(schedule.runs)]


class SpeedComparison(NamedTuple):
    """The median latencies of two models, and the median, 5th and 95th percentile of the rounds' speed-ups."""

    before_ms: float
    after_ms: float
    speedup: float
    low: float
    high: float
    rounds: int

    @classmethod
    def of(cls, durations_ms: Array) -> "SpeedComparison":
        """Summarise the result of `time_calls` for two calls."""
        before, after = np.median(durations_ms, axis=2).T
        low, speedup, high = np.quantile(before / after, [0.05, 0.5, 0.95]).tolist()
        return cls(float(np.median(before)), float(np.median(after)), speedup, low, high, len(before))
