"""Rates with their uncertainty."""

from typing import NamedTuple

from tfexplore.utils.formatting import percent

Z_95 = 1.959964  # standard deviations that hold 95% of a normal distribution


class Rate(NamedTuple):
    rate: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{percent(self.rate)} (95% interval {percent(self.low)} to {percent(self.high)})"

    def columns(self, name: str) -> dict[str, float]:
        return dict(zip((name, f"{name}_low", f"{name}_high"), self, strict=True))


def rate_of(hits: float, trials: float) -> Rate:
    """With Wilson's interval, which holds up near 0 and 1. Missing if there were no trials."""
    if not trials:
        return Rate(*[float("nan")] * 3)
    hits, trials = min(float(hits), float(trials)), float(trials)
    centre = (hits + Z_95**2 / 2) / (trials + Z_95**2)
    margin = Z_95 * (hits * (trials - hits) / trials + Z_95**2 / 4) ** 0.5 / (trials + Z_95**2)
    return Rate(hits / trials, max(0.0, centre - margin) if hits else 0.0, min(1.0, centre + margin))
