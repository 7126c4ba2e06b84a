"""What can be wrong with a pipeline, one file a rule."""

from collections.abc import Callable, Iterator

from tfexplore.augment.checks import (
    boxes_not_flipped,
    failed_runs,
    fixed_flip,
    flat_image,
    live_in_serving,
    lost_boxes,
    no_effect,
    out_of_range,
    tiny_boxes,
)
from tfexplore.augment.checks.evidence import Evidence, PipelineFinding, StepFault

# Faults that the steps of one run show, the gravest first.
STEP_FAULTS: list[StepFault] = [boxes_not_flipped.FAULT, flat_image.FAULT, out_of_range.FAULT, no_effect.FAULT]

RULES: list[Callable[[Evidence], Iterator[PipelineFinding]]] = [
    live_in_serving.findings,
    failed_runs.findings,
    *(fault.findings for fault in STEP_FAULTS),
    fixed_flip.findings,
    lost_boxes.findings,
    tiny_boxes.findings,
]
