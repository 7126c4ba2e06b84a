"""Values end past black or white."""

import numpy as np

from tfexplore.augment.checks.evidence import StepFault
from tfexplore.augment.step_kinds import StepKind
from tfexplore.augment.trace import Step


def _locate(steps: list[Step]) -> Step | None:
    changing = [step for step in steps if step.kind.changes_values]
    if not changing or any(step.kind is StepKind.STANDARDISE for step in steps):
        return None
    has_grown = _share_out_of_range(steps[-1]) > 0.05 + _share_out_of_range(steps[0])
    return max(changing, key=_share_out_of_range) if has_grown else None


def _share_out_of_range(step: Step) -> float:
    return float((np.abs(step.encoding.decoded(step.image, most=32) - 0.5) > 0.52).mean())


FAULT = StepFault(
    "out-of-range",
    _locate,
    "Over 5% of the values are pushed past black or white and stay there",
    "Clip after the colour steps, and check that their amounts suit the pixels' range.",
)
