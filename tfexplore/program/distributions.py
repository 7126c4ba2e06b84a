"""Enumerates the values that a random op can produce, so that probabilities are counted rather than sampled."""

from typing import Any, NamedTuple

import numpy as np

from tfexplore.graph.op_types import Distribution
from tfexplore.graph.tensors import Array
from tfexplore.program.arithmetic import Arithmetic, Variate
from tfexplore.program.branches import Selector

# With this many evenly spaced points, a threshold with up to six decimals gets its exact probability.
_POINTS = 1_000_000
_GOLDEN_STEP = 618_033  # This golden-ratio step pairs the points so that they cover the unit square evenly.


class Sweep(NamedTuple):
    values: Array
    weights: Array | None  # None if all are equally likely
    arithmetic: Arithmetic  # evaluates a tensor for all the values at once


def sweep(variate: Variate, constants: Arithmetic, points: int = _POINTS) -> Sweep | None:
    """Return evenly spaced values of a variate, or None unless it is uniform or categorical with constant inputs."""
    op = constants.program.ops[variate.stream]
    weights = None
    if op.distribution is Distribution.UNIFORM_INT:
        low, high = (constants.number(tensor) for tensor in op.inputs[1:3])
        if low is None or high is None or high <= low:
            return None
        steps = np.arange(min(points, high - low))
        stride = (high - low) / len(steps)
        # The offsets vary, in case a modulo follows.
        values = low + (steps * stride).astype(np.int64) + steps % int(stride)
    elif op.distribution is Distribution.UNIFORM:
        values = (np.arange(points) + 0.5) / points
    elif op.distribution is Distribution.CATEGORICAL:
        logits = constants.numbers(op.inputs[0])
        if not logits or not np.isfinite(np.max(logits)):
            return None
        values, weights = np.arange(len(logits)), np.exp(np.array(logits) - max(logits))
    else:
        return None
    typed = values.astype(op.dtypes[0])
    return Sweep(typed, weights, constants.given(lambda _: typed))


def probability_of_two_variates(predicate: Selector, constants: Arithmetic) -> float | None:
    """Return the probability, to four decimals, of a predicate that depends on two uniform random floats.

    Keras layers need this, because they compare one random value with a probability that is itself random.
    """
    variates = constants.variates(*predicate)
    sweeps = [sweep(variate, constants) for variate in variates] if len(variates) == 2 else []
    values = [swept.values for swept in sweeps if swept and swept.values.dtype.kind == "f"]
    if len(values) != 2:
        return None
    lattice = dict(zip(variates, (values[0], values[1][np.arange(_POINTS) * _GOLDEN_STEP % _POINTS]), strict=True))
    outcomes = constants.given(lattice.__getitem__).value(*predicate)
    return None if outcomes is None else round(float(np.mean(outcomes != 0)), 4)


def branch_numbers(values: Array, cases: int | None) -> Array:
    """Return the branch that each value of a selector selects. An index out of range selects the last case."""
    if cases is None:
        return np.asarray(values != 0, np.int16)
    return np.where((values >= 0) & (values < cases), values, cases - 1).astype(np.int16)


def branch_number(value: Any, cases: int | None) -> int:
    """Return the branch for a single value. This is much faster than calling `branch_numbers`."""
    if cases is None:
        return int(value != 0)
    return int(value) if 0 <= value < cases else cases - 1
