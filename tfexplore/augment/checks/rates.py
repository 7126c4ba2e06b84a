"""Rates with their uncertainty."""

from typing import NamedTuple

from tfexplore.wording import percent

_Z = 1.959964  # for 95%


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
    centre = (hits + _Z**2 / 2) / (trials + _Z**2)
    margin = _Z * (hits * (trials - hits) / trials + _Z**2 / 4) ** 0.5 / (trials + _Z**2)
    return Rate(hits / trials, max(0.0, centre - margin) if hits else 0.0, min(1.0, centre + margin))
