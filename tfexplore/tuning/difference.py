"""Measures how much the values of a tensor differ from reference values."""

import math
from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple

import numpy as np

from tfexplore.graph.tensors import Array

_RANGE_GAP = 16  # Values that are this many times smaller get at most 8 of the 127 steps of int8.
IDENTICAL_DB = 200.0  # Identical values have no finite signal-to-noise ratio, so tables show this one.


class Difference(NamedTuple):
    """The difference between a tensor and its reference, accumulated over any number of runs."""

    max_error: float = 0.0
    peak: float = 0.0  # The largest absolute value of the reference.
    signal: float = 0.0  # The sum of the squared reference values.
    noise: float = 0.0  # The sum of the squared errors.
    small_range_error: float = 0.0  # The largest relative error in a part whose range is far below the peak.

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
    def of_outputs(cls, reference: Array, other: Array) -> "Difference":
        """Compare two values, and also compare each range of magnitudes in them on its own scale."""
        found = cls.between(reference, other)
        if not 0 < found.max_error < math.inf or reference.dtype.kind == "c":
            return found
        return found._replace(small_range_error=_small_range_error(reference, other))

    @classmethod
    def over_runs(cls, references: Iterable[Array], others: Iterable[Array]) -> "Difference":
        return reduce(cls.combine, map(cls.of_outputs, references, others), cls())

    def combine(self, other: "Difference") -> "Difference":
        max_error, peak = np.maximum(self[:2], other[:2]).tolist()  # Unlike max(), this keeps a NaN.
        small_range_error = max(self.small_range_error, other.small_range_error)
        return Difference(max_error, peak, self.signal + other.signal, self.noise + other.noise, small_range_error)

    @property
    def snr_db(self) -> float:
        if self.noise == 0:
            return IDENTICAL_DB
        if not math.isfinite(self.noise) or not self.signal:
            return math.nan if math.isnan(self.noise) else -math.inf
        return min(IDENTICAL_DB, 10 * math.log10(self.signal / self.noise))

    def is_within(self, tolerance: float) -> bool:
        return self.max_error <= tolerance * self.peak and self.small_range_error <= tolerance


def _small_range_error(reference: Array, other: Array) -> float:
    """Return the largest relative error in scores beside boxes in pixels, in logits beside a mask of -1e9, and so on.

    The elements, and the channels along each axis, are grouped wherever their magnitudes have a wide gap. An error is
    divided by the largest magnitude in its group. The top group is left out, since the peak already measures it.
    """
    reference = np.atleast_1d(np.squeeze(reference)).astype(float)
    is_finite = np.isfinite(reference)
    sizes = np.where(is_finite, np.abs(reference), 0).clip(min=1)  # Gaps between small probabilities mean nothing.
    scales = _top_of_group(sizes)
    for axis in range(sizes.ndim):
        others = tuple(each for each in range(sizes.ndim) if each != axis)
        scales = np.minimum(scales, _top_of_group(sizes.max(axis=others, keepdims=True)))
    chosen = is_finite & (scales < sizes.max())
    return float((np.abs(reference[chosen] - other.reshape(reference.shape)[chosen]) / scales[chosen]).max(initial=0))


def _top_of_group(sizes: Array) -> Array:
    ordered = np.unique(sizes)
    tops = ordered[np.append(ordered[1:] > _RANGE_GAP * ordered[:-1], True)]
    return np.asarray(tops[np.searchsorted(tops, sizes)])


def format_snr(db: float) -> str:
    if math.isfinite(db):
        return "identical" if db >= IDENTICAL_DB else f"{round(db, 1) + 0.0:.1f} dB"
    return "NaN" if math.isnan(db) else "not comparable"
