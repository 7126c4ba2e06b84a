"""A tensor's values, summed up."""

from typing import NamedTuple

import numpy as np

from tfexplore.graph.tensors import Array

_BINS = 32
_CHUNK = 2**22  # so that a huge weight is never copied whole


class Statistics(NamedTuple):
    """Of the finite values; the others are counted."""

    min: float
    max: float
    mean: float
    std: float
    zeros: int
    nans: int
    infinities: int
    histogram: list[int]


def statistics(values: Array) -> Statistics | None:
    """None if the values are not real numbers, or there are none."""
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
    is_spread = np.isfinite(high - low) and high - low > 1e-9 * abs(high)
    bins = (
        [np.histogram(chunk.astype(float), _BINS, (low, high))[0] for chunk in chunks] if is_spread else [np.zeros(0)]
    )
    return Statistics(
        low, high, mean, max(0, squares / finite - mean**2) ** 0.5, *counts, np.sum(bins, axis=0).tolist()
    )


@np.errstate(over="ignore")
def _measure(chunk: Array) -> list[float]:
    finite = chunk[np.isfinite(chunk)]
    extremes = [finite.min(initial=np.inf), finite.max(initial=-np.inf)]
    return [
        *extremes,
        finite.sum(),
        float(finite @ finite),
        (finite == 0).sum(),
        np.isnan(chunk).sum(),
        np.isinf(chunk).sum(),
    ]
