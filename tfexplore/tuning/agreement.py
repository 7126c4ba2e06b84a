"""How far one tensor's values are from another's."""

import math
from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple

import numpy as np

from tfexplore.graph.tensors import Array

_BEST_DB = 200.0  # for values that are equal, which have no finite ratio


class Disagreement(NamedTuple):
    """Sums over any number of runs."""

    max_error: float = 0.0
    peak: float = 0.0  # of the values that count as right
    signal: float = 0.0
    noise: float = 0.0

    @classmethod
    def between(cls, right: Array, other: Array) -> "Disagreement":
        """NaN agrees with nothing, and gives an error of NaN. Different shapes give an infinite one."""
        if np.squeeze(right).shape != np.squeeze(other).shape:
            return cls(math.inf, noise=math.inf)
        if right.dtype.kind in "OSU" or other.dtype.kind in "OSU":
            return cls() if right.ravel().tolist() == other.ravel().tolist() else cls(math.inf, noise=math.inf)
        right, other = (values.ravel().astype(np.result_type(values.dtype.name, float)) for values in (right, other))
        with np.errstate(invalid="ignore", over="ignore"):
            error, size = np.where(right == other, 0, np.abs(right - other)), np.abs(right[np.isfinite(right)])
            return cls(*map(float, (error.max(initial=0), size.max(initial=0), size @ size, error @ error)))

    def joined(self, other: "Disagreement") -> "Disagreement":
        largest = np.maximum(self[:2], other[:2]).tolist()  # which keeps a NaN
        return Disagreement(largest[0], largest[1], self.signal + other.signal, self.noise + other.noise)

    @property
    def snr_db(self) -> float:
        if self.noise == 0:
            return _BEST_DB
        if not math.isfinite(self.noise) or not self.signal:
            return math.nan if math.isnan(self.noise) else -math.inf
        return min(_BEST_DB, 10 * math.log10(self.signal / self.noise))

    def is_within(self, tolerance: float) -> bool:
        return self.max_error <= tolerance * self.peak


def over_runs(right: Iterable[Array], other: Iterable[Array]) -> Disagreement:
    return reduce(Disagreement.joined, map(Disagreement.between, right, other), Disagreement())


def on_sameness(results: list[dict[str, Array]]) -> list[str]:
    """A note if a model gave the same for every input, as an untrained one may. Agreeing with that proves little."""
    first, *others = results
    if others and all(Disagreement.between(first[n], other[n]).is_within(1e-6) for other in others for n in first):
        return ["The outputs are the same for every input, so agreeing on them proves little. Is the model trained?"]
    return []
