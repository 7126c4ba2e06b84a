"""Every value that a variate can take, so that probabilities are counted rather than sampled."""

from typing import Any, NamedTuple

import numpy as np

from tfexplore.graph.op_types import Distribution
from tfexplore.graph.tensors import Array
from tfexplore.program.arithmetic import Arithmetic, Variate
from tfexplore.program.branches import Selector

# With this many midpoints, a threshold written with up to six decimals gets its exact probability.
_POINTS = 1_000_000
_GOLDEN_STEP = 618_033  # pairs the points up so that they cover the square evenly


class Sweep(NamedTuple):
    values: Array
    weights: Array | None  # None if all are equally likely
    arithmetic: Arithmetic  # gives each tensor for all the values at once


def sweep(variate: Variate, constants: Arithmetic, points: int = _POINTS) -> Sweep | None:
    """None if the distribution is not a uniform or categorical one with constant settings."""
    op = constants.program.ops[variate.stream]
    weights = None
    if op.distribution is Distribution.UNIFORM_INT:
        low, high = (constants.number(tensor) for tensor in op.inputs[1:3])
        if low is None or high is None or high <= low:
            return None
        steps = np.arange(min(points, high - low))
        stride = (high - low) / len(steps)
        values = low + (steps * stride).astype(np.int64) + steps % int(stride)  # varied, for a later modulo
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


def chance_of_two_draws(predicate: Selector, constants: Arithmetic) -> float | None:
    """To four decimals, for two uniform floats: Keras tests a coin against a chance that it has also drawn."""
    variates = constants.variates(*predicate)
    sweeps = [sweep(variate, constants) for variate in variates] if len(variates) == 2 else []
    values = [swept.values for swept in sweeps if swept and swept.values.dtype.kind == "f"]
    if len(values) != 2:
        return None
    lattice = dict(zip(variates, (values[0], values[1][np.arange(_POINTS) * _GOLDEN_STEP % _POINTS]), strict=True))
    outcomes = constants.given(lattice.__getitem__).value(*predicate)
    return None if outcomes is None else round(float(np.mean(outcomes != 0)), 4)


def branch_numbers(values: Array, cases: int | None) -> Array:
    """The branch that each value of a selector picks. An index out of range picks the last case."""
    if cases is None:
        return np.asarray(values != 0, np.int16)
    return np.where((values >= 0) & (values < cases), values, cases - 1).astype(np.int16)


def branch_number(value: Any, cases: int | None) -> int:
    """The same for one value, at a fraction of the cost."""
    if cases is None:
        return int(value != 0)
    return int(value) if 0 <= value < cases else cases - 1
