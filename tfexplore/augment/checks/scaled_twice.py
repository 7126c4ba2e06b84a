"""Detects pixels that are scaled down although they are already in a range such as 0..1."""

from collections.abc import Iterator

from tfexplore.augment.checks.evidence import PipelineFacts, RunEvidence
from tfexplore.augment.step_kinds import StepKind
from tfexplore.findings import Finding
from tfexplore.utils.formatting import number

_MIN_SPAN = 0.1  # White minus black is at least 1 after any usual scaling, and about 0.004 after dividing by 255 twice.


def findings(facts: PipelineFacts) -> Iterator[Finding[RunEvidence]]:
    spans = facts.examination.spans
    steps = [step for step in facts.plan.steps if step.id in spans]
    if not steps or spans[steps[-1].id] >= _MIN_SPAN:
        return
    if step := next((step for step in steps if step.kind is StepKind.RESCALE and spans[step.id] < _MIN_SPAN), None):
        yield Finding(
            "scaled-twice",
            f"The pixels are scaled twice. After '{step.title}', white and black differ by only "
            f"{number(spans[step.id])}.",
            "Remove the second division or Rescaling layer. Decoding to float and convert_image_dtype already return "
            "values in 0..1, and some Keras applications rescale their input themselves.",
            RunEvidence.certain(facts.plan, step),
            (step.node,),
        )
