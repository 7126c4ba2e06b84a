"""Decides whether a slowdown or an audit fails a CI job."""

from typing import NamedTuple

import tfexplore as tx
from tfexplore.errors import TfExploreError

AUDIT_RULES = ("harmful-step", "lost-boxes", "tiny-boxes", "failed-runs")  # `check` fails on the other findings.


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


def audit_fails(result: object, rules: list[str]) -> bool:
    """Return whether an audit reports one of the `rules`. An audit that could not test them does not pass."""
    if not isinstance(result, tx.Audit):
        raise TfExploreError("--fail-on applies to one audit, but --set compares two. Remove one of these options.")
    if "harmful-step" in rules and not result.scored:
        raise TfExploreError("--fail-on harmful-step needs a trained model. Pass it with --model.")
    return not result.complete or any(rule in rules for rule in result.findings()["rule"])
