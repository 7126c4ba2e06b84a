"""Summary statistics of a tensor's values."""

from typing import NamedTuple

import numpy as np

from tfexplore.graph.tensors import Array

_BINS = 32
_CHUNK = 2**22  # Values are processed in chunks of this size, so that a very large weight is never copied at once.


class Statistics(NamedTuple):
    """The statistics of a tensor's finite values, and the numbers of NaN and infinite values."""

    min: float
    max: float
    mean: float
    std: float
    zeros: int
    nans: int
    infinities: int
    histogram: list[int]


def statistics(values: Array) -> Statistics | None:
    """Return the statistics of the values, or None if the array is empty or does not contain real numbers."""
    if not values.size or values.dtype.kind in "OSUc":
        return None
    chunks = np.array_split(values.reshape(-1), values.size // _CHUNK + 1)
    parts = np.array([_measure(chunk.astype(float)) for chunk in chunks])
    low, high = parts[:, 0].min(), parts[:, 1].max()
    total, squares, zeros, nans, infinities = parts[:, 2:].sum(axis=0)
    counts = int(zeros), int(nans), int(infinities)
    if not (finite := values.size - nans - infinities):
        return Statistics(np.nan, np.nan, np.nan, np.nan, *counts, [])
    mean = total / finite
    std = max(0, squares / finite - mean**2) ** 0.5
    if not (np.isfinite(high - low) and high - low > 1e-9 * abs(high)):  # NumPy cannot divide this range into bins.
        return Statistics(low, high, mean, std, *counts, [])
    histograms = [np.histogram(chunk.astype(float), _BINS, (low, high))[0] for chunk in chunks]
    return Statistics(low, high, mean, std, *counts, np.sum(histograms, axis=0).tolist())


@np.errstate(over="ignore")
def _measure(chunk: Array) -> list[float]:
    finite = chunk[np.isfinite(chunk)]
    extremes = [finite.min(initial=np.inf), finite.max(initial=-np.inf)]
    counts = [(finite == 0).sum(), np.isnan(chunk).sum(), np.isinf(chunk).sum()]
    return [*extremes, finite.sum(), float(finite @ finite), *counts]
