"""The value of a metric on a set of samples, with its 95% confidence interval."""

import math
from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
import scipy

from tfexplore.graph.tensors import Array
from tfexplore.utils.rates import rate_of

_Z = 1.96
_JACKKNIFE_GROUPS = 10
_FEW_SAMPLES = 30  # With fewer samples, the jackknife often finds no variation at all, and its interval is too narrow.


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


class Measure(Protocol):
    def value(self) -> float: ...

    def estimate(self) -> Estimate: ...


class Proportion(NamedTuple):
    """A metric that counts the samples that are right, such as top-1 accuracy. It has a Wilson interval."""

    hits: Array

    def value(self) -> float:
        return float(self.hits.mean())

    def estimate(self) -> Estimate:
        return Estimate(*rate_of(int(self.hits.sum()), len(self.hits)))


class Statistic(NamedTuple):
    """A metric that is not a mean over the samples, such as mAP. Its interval comes from a grouped jackknife."""

    on_subset: Callable[[Array], float]  # This takes a flag for each sample that says whether to include it.
    sample_count: int

    def value(self) -> float:
        return self.on_subset(np.ones(self.sample_count, bool))

    def estimate(self) -> Estimate:
        value, margin = jackknife(self)
        low, high = max(0.0, value - margin), min(1.0, value + margin)
        if (self.sample_count < _FEW_SAMPLES or not margin) and not math.isnan(value):
            _, wilson_low, wilson_high = rate_of(round(value * self.sample_count), self.sample_count)
            low, high = min(low, wilson_low), max(high, wilson_high)
        return Estimate(value, low, high)


def paired_change(before: Measure, after: Measure) -> Estimate:
    """Return the change of a metric between two models that were run on the same samples."""
    if isinstance(before, Proportion) and isinstance(after, Proportion):
        # This is the interval of Agresti and Min, which has a width even if no sample changed.
        count = len(before.hits) + 2
        gained, lost = (after.hits > before.hits).sum() + 0.5, (after.hits < before.hits).sum() + 0.5
        centre = float(gained - lost) / count
        margin = _Z * math.sqrt(gained + lost - count * centre**2) / count
        return Estimate(after.value() - before.value(), centre - margin, centre + margin)
    assert isinstance(before, Statistic)
    assert isinstance(after, Statistic)
    change = Statistic(lambda included: after.on_subset(included) - before.on_subset(included), before.sample_count)
    value, margin = jackknife(change)
    margin = min(1.0, max(margin, _Z / (before.sample_count + 2)))
    return Estimate(value, value - margin, value + margin)


def jackknife(statistic: Statistic) -> tuple[float, float]:
    """Return a statistic's value, and half the width of its interval."""
    count = statistic.sample_count
    groups = np.random.default_rng(0).permutation(count) % _JACKKNIFE_GROUPS
    value = statistic.value()
    partial = np.array([statistic.on_subset(groups != group) for group in np.unique(groups)])
    partial = partial[~np.isnan(partial)]
    if len(partial) < 2:
        return value, math.inf
    standard_error = math.sqrt((len(partial) - 1) * partial.var())
    return value, standard_error * float(scipy.stats.t.ppf(0.975, len(partial) - 1))
