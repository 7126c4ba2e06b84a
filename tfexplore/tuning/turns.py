"""Times two models in turns, in one process, so that a slow spell on the machine falls on both."""

import time
import timeit
from collections.abc import Callable
from functools import partial
from statistics import median
from typing import NamedTuple

import numpy as np

from tfexplore.runtime.backend import Backend
from tfexplore.tuning.models import Run

_FEWEST_ROUNDS, _MOST_ROUNDS = 12, 60
_SECONDS = 1.5
_RUNS_A_TURN = 3


class Race(NamedTuple):
    before_ms: float
    after_ms: float
    speedup: float
    low: float  # nine rounds in ten lie between this and `high`
    high: float

    @classmethod
    def of(cls, rounds: list[list[float]]) -> "Race":
        before, after = np.array(rounds).T
        low, speedup, high = np.quantile(before / after, [0.05, 0.5, 0.95]).tolist()
        return cls(float(np.median(before)), float(np.median(after)), speedup, low, high)


def timed_rounds(first: Backend, second: Backend, runs: tuple[Run, Run]) -> list[list[float]]:
    """Called in the worker. Whole calls are timed, with the copying of their inputs and outputs."""
    calls = [partial(backend.run, *run) for backend, run in zip((first, second), runs, strict=True)]
    rounds: list[list[float]] = []
    deadline = time.perf_counter() + _SECONDS
    while len(rounds) < _FEWEST_ROUNDS or (len(rounds) < _MOST_ROUNDS and time.perf_counter() < deadline):
        order = -1 if len(rounds) % 2 else 1
        rounds.append([_turn_ms(call) for call in calls[::order]][::order])
    return rounds


def _turn_ms(call: Callable[[], object]) -> float:
    call()  # brings this model back into the caches, and lets the other's threads stop spinning
    return 1000 * median(timeit.repeat(call, number=1, repeat=_RUNS_A_TURN))
