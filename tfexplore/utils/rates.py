"""Proportions with their confidence intervals."""

import math
from functools import lru_cache
from typing import NamedTuple

import scipy  # scipy.stats is slow to import, and SciPy imports it only on first use.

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
