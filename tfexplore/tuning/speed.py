"""Times two models against each other, and describes the result."""

import numpy as np

from tfexplore.runtime.benchmark import COMPARISON, SpeedComparison
from tfexplore.runtime.model import Example, Model, time_models
from tfexplore.tuning.examples import open_model
from tfexplore.utils.formatting import format_count

# The memory layout of its buffers can change a very fast model's speed by a tenth, so it is loaded several times.
_FAST_MODEL_MS, _RELOADS = 2, 5


def compare_speed(before: Model, after: Model, inputs: tuple[Example, Example], threads: int | None) -> SpeedComparison:
    durations = [time_models(list(zip((before, after), inputs, strict=True)), COMPARISON)]
    if np.median(durations[0], axis=(0, 2)).max() < _FAST_MODEL_MS:
        for _ in range(_RELOADS):
            with open_model(after.graph, threads) as second, open_model(before.graph, threads) as first:
                durations.append(time_models(list(zip((first, second), inputs, strict=True)), COMPARISON))
    return SpeedComparison.of(np.concatenate(durations))


def describe_speed(speed: SpeedComparison, names: tuple[str, str], threads: tuple[int, int]) -> str:
    first, second = names if len(set(names)) == 2 else ("the first model", "the second model")
    factors = [speed.speedup, speed.low, speed.high]
    if speed.low <= 1 <= speed.high:
        summary = f"Neither model is clearly faster: {second} is {factors[0]:.2f} times as fast as {first}."
    elif speed.speedup > 1:
        summary = f"Timing shows that {second} is {factors[0]:.2f} times faster than {first}."
    else:
        factors = [1 / speed.speedup, 1 / speed.high, 1 / speed.low]
        summary = f"Timing shows that {second} is {factors[0]:.2f} times slower than {first}."
    return (
        f"{summary} This factor ranged from {factors[1]:.2f} to {factors[2]:.2f} (5th to 95th percentile of "
        f"{speed.rounds} timing rounds), on {format_threads(*threads)}."
    )


def format_threads(before: int, after: int) -> str:
    return format_count(after, "thread") if before == after else f"{before} and {after} threads respectively"
