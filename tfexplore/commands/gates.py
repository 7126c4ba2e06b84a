"""Decides whether a slowdown fails a CI job."""

from typing import NamedTuple


class Gate(NamedTuple):
    status: str  # "OK", "FAIL" or "INCONCLUSIVE"
    message: str

    @property
    def has_failed(self) -> bool:
        return self.status == "FAIL"


def slowdown_gate(measure: str, change: float, noise: float | None, limit: float) -> Gate:
    """Fail only if the relative change exceeds both the limit and the noise, which is None if it is unknown."""
    is_over = round(change, 9) > limit  # Rounding keeps a change of exactly the limit from failing.
    sentence = f"{measure} changed by {change:+.1%}; the limit is {limit:+.1%}."
    if noise is not None and noise > limit and abs(change) <= noise:
        advice = f"The measurement is too noisy to tell: it varies by {noise:.1%}. Use more runs or a quieter machine."
        return Gate("INCONCLUSIVE", f"INCONCLUSIVE: {sentence} {advice}")
    status = "FAIL" if is_over else "OK"
    return Gate(status, f"{status}: {sentence}")
