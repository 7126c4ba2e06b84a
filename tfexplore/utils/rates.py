"""Proportions with their confidence intervals."""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import scipy  # scipy.stats is slow to import, and SciPy imports it only on first use.
from numpy.typing import NDArray

from tfexplore.utils.formatting import percent


class Rate(NamedTuple):
    rate: float
    low: float
    high: float

    def of(self, what: str) -> str:
        """Return text such as "12% of the runs (95% confidence interval: 9% to 15%)"."""
        return f"{percent(self.rate)} of {what} (95% confidence interval: {percent(self.low)} to {percent(self.high)})"

    def columns(self, name: str) -> dict[str, float]:
        return dict(zip((name, f"{name}_low", f"{name}_high"), self, strict=True))


@lru_cache(maxsize=4096)  # The paths of an audit often have the same counts.
def rate_of(count: int, total: int) -> Rate:
    """Return count / total with its 95% Wilson interval, which is reliable near 0 and 1. It is NaN if `total` is 0."""
    if not total:
        return Rate(math.nan, math.nan, math.nan)
    result = scipy.stats.binomtest(int(min(count, total)), int(total))
    return Rate(float(result.statistic), *map(float, result.proportion_ci(method="wilson")))


def clustered_mean(values: NDArray[Any], clusters: NDArray[Any]) -> tuple[float, float]:
    """Return a mean and its standard error, for values that are correlated within each cluster."""
    mean, indices = float(values.mean()), np.unique(clusters, return_inverse=True)[1]
    totals = np.bincount(indices, values - mean)
    if len(totals) < 2:
        return mean, math.inf
    return mean, math.sqrt((totals**2).sum() * len(totals) / (len(totals) - 1)) / len(values)


def clustered_rate(values: NDArray[Any], clusters: NDArray[Any]) -> Rate:
    """Return the mean of values in 0..1 with the 95% interval of Korn and Graubard, which allows for the clusters."""
    mean, error = clustered_mean(values, clusters)
    cluster_count = len(np.unique(clusters))
    count = float(np.clip(mean * (1 - mean) / error**2 if error > 1e-9 else 0, cluster_count, len(values)))
    hits, misses = mean * count, (1 - mean) * count
    low = scipy.stats.beta.ppf(0.025, hits, misses + 1) if hits else 0
    high = scipy.stats.beta.ppf(0.975, hits + 1, misses) if misses else 1
    return Rate(mean, float(low), float(high))
