"""Measures how much the values of a tensor differ from reference values."""

import math
from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple

import numpy as np

from tfexplore.graph.tensors import Array

IDENTICAL_DB = 200.0  # Identical values have no finite signal-to-noise ratio, so tables show this one.


class Difference(NamedTuple):
    """The difference between a tensor and its reference, accumulated over any number of runs."""

    max_error: float = 0.0
    peak: float = 0.0  # The largest absolute value of the reference.
    signal: float = 0.0  # The sum of the squared reference values.
    noise: float = 0.0  # The sum of the squared errors.

    @classmethod
    def between(cls, reference: Array, other: Array) -> "Difference":
        """Compare two values. The error is NaN if either contains NaN, and infinite if their shapes differ."""
        if np.squeeze(reference).shape != np.squeeze(other).shape:
            return cls(math.inf, noise=math.inf)
        if reference.dtype.kind in "OSU" or other.dtype.kind in "OSU":
            return cls() if reference.ravel().tolist() == other.ravel().tolist() else cls(math.inf, noise=math.inf)
        reference, other = (each.ravel().astype(np.result_type(each.dtype.name, float)) for each in (reference, other))
        with np.errstate(invalid="ignore", over="ignore"):
            error = np.where(reference == other, 0, np.abs(reference - other))
            size = np.abs(reference[np.isfinite(reference)])
            return cls(*map(float, (error.max(initial=0), size.max(initial=0), size @ size, error @ error)))

    @classmethod
    def over_runs(cls, references: Iterable[Array], others: Iterable[Array]) -> "Difference":
        return reduce(cls.combine, map(cls.between, references, others), cls())

    def combine(self, other: "Difference") -> "Difference":
        max_error, peak = np.maximum(self[:2], other[:2]).tolist()  # Unlike max(), this keeps a NaN.
        return Difference(max_error, peak, self.signal + other.signal, self.noise + other.noise)

    @property
    def snr_db(self) -> float:
        if self.noise == 0:
            return IDENTICAL_DB
        if not math.isfinite(self.noise) or not self.signal:
            return math.nan if math.isnan(self.noise) else -math.inf
        return min(IDENTICAL_DB, 10 * math.log10(self.signal / self.noise))

    def is_within(self, tolerance: float) -> bool:
        return self.max_error <= tolerance * self.peak


def format_snr(db: float) -> str:
    if math.isfinite(db):
        return "identical" if db >= IDENTICAL_DB else f"{round(db, 1) + 0.0:.1f} dB"
    return "NaN" if math.isnan(db) else "not comparable"
