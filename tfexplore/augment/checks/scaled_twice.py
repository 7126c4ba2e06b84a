"""Pixels that are in a unit range are scaled to one again."""

from collections.abc import Iterator

from tfexplore.augment.checks.evidence import ALWAYS, Evidence, PipelineFinding, run_through
from tfexplore.augment.step_kinds import StepKind
from tfexplore.utils.formatting import number

_TINY_SPAN = 0.1


def findings(evidence: Evidence) -> Iterator[PipelineFinding]:
    spans = evidence.examination.spans
    steps = [step for step in evidence.plan.steps if step.id in spans]
    if not steps or spans[steps[-1].id][1] >= _TINY_SPAN:
        return
    step = next((step for step in steps if step.kind is StepKind.RESCALE and spans[step.id][1] < _TINY_SPAN), None)
    if step:
        yield PipelineFinding(
            "scaled-twice",
            ALWAYS,
            [step.node],
            f"Pixels are scaled twice: after '{step.title}', black and white are {number(spans[step.id][1])} apart.",
            "Scale once. Drop the division or the Rescaling layer: decoding to float and convert_image_dtype already "
            "give 0..1, and some Keras applications rescale inside.",
            run_through(step, evidence.plan),
        )
