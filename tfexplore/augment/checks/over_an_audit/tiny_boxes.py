"""Boxes are left too small to detect."""

from collections.abc import Iterator

from tfexplore.augment.checks.evidence import AuditedRuns, PipelineFinding
from tfexplore.augment.checks.rates import rate_of
from tfexplore.graph.tensors import Array

TINY_PIXELS = 8  # a box narrower than this is below the finest stride of common detectors


def count_tiny(boxes: Array, size: tuple[int, ...]) -> int:
    return int((((boxes[:, 2:] - boxes[:, :2]) * size).min(axis=1) < TINY_PIXELS).sum())


def findings(audited: AuditedRuns) -> Iterator[PipelineFinding]:
    runs = audited.runs[audited.runs["boxes_tiny"].fillna(0) > 0]
    if len(runs):
        rate = rate_of(runs["boxes_tiny"].sum(), audited.runs["boxes_in"].sum())
        message = f"{rate} of boxes are left under {TINY_PIXELS} pixels across."
        remedy = "Drop boxes below a least size after cropping, or resize to a larger input."
        yield PipelineFinding("tiny-boxes", rate, [], message, remedy, shown_by=runs)
