"""Every value that a variate can take, so that probabilities are counted rather than sampled."""

from typing import NamedTuple

import numpy as np

from tfexplore.augment.scalars import Arithmetic, Variate
from tfexplore.graph.tensors import Array

# With this many midpoints, a threshold written with up to six decimals gets its exact probability.
_POINTS = 1_000_000


class Sweep(NamedTuple):
    values: Array
    weights: Array | None  # None if all are equally likely
    arithmetic: Arithmetic  # gives each tensor for all the values at once


def sweep(variate: Variate, constants: Arithmetic, points: int = _POINTS) -> Sweep | None:
    """None if the distribution is not a uniform or categorical one with constant settings."""
    op = constants.program.ops[variate.stream]
    weights = None
    if "UniformInt" in op.kind:
        low, high = (constants.number(tensor) for tensor in op.inputs[1:3])
        if low is None or high is None or high <= low:
            return None
        steps = np.arange(min(points, high - low))
        stride = (high - low) / len(steps)
        values = low + (steps * stride).astype(np.int64) + steps % int(stride)  # varied, for a later modulo
    elif "Uniform" in op.kind and "FullInt" not in op.kind:
        values = (np.arange(points) + 0.5) / points
    elif "Multinomial" in op.kind and (logits := constants.numbers(op.inputs[0])) and np.isfinite(np.max(logits)):
        values, weights = np.arange(len(logits)), np.exp(np.array(logits) - max(logits))
    else:
        return None
    typed = values.astype(op.dtypes[0])
    return Sweep(typed, weights, constants.given(lambda _: typed))


def branch_numbers(values: Array, cases: int | None) -> Array:
    """The branch that each value of a selector picks. An index out of range picks the last case."""
    if cases is None:
        return np.asarray(values != 0, np.int16)
    return np.where((values >= 0) & (values < cases), values, cases - 1).astype(np.int16)
