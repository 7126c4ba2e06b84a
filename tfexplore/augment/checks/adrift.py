"""Boxes or a mask do not follow the image."""

from collections.abc import Iterator

from tfexplore.augment.checks.evidence import Evidence, PipelineFinding
from tfexplore.augment.checks.rates import rate_of
from tfexplore.augment.examination import Drift


def findings(evidence: Evidence) -> Iterator[PipelineFinding]:
    exam = evidence.examination
    if drift := exam.box_drift:
        remedy = "Move the boxes in the same step, on the same draw as the image, and in the same direction."
        message = f"The boxes part from the image {_evidence(drift, 'box')}"
        if drift.formats:
            message += " They are {}, but the graph treats them as {}.".format(*drift.formats)
            remedy = f"Convert the boxes to {drift.formats[1]} before this step, or have it read {drift.formats[0]}."
        yield _finding("boxes-adrift", drift, message, remedy)
    if drift := exam.mask_drift:
        remedy = (
            "Give the mask the same steps on the same draws: one stateless seed for both, two Keras layers with one "
            "seed, or image and mask stacked as one tensor."
        )
        yield _finding("mask-adrift", drift, f"The mask parts from the image {_evidence(drift, 'mask')}", remedy)


def _evidence(drift: Drift, what: str) -> str:
    where = f"at '{drift.title}'" if drift.title else "after its last step"
    return f"{where}: on test pictures, a marker's {what} missed it in {drift.strays} of {drift.runs} runs."


def _finding(rule: str, drift: Drift, message: str, remedy: str) -> PipelineFinding:
    return PipelineFinding(rule, rate_of(drift.strays, drift.runs), [drift.node], message, remedy, drift.proof)
