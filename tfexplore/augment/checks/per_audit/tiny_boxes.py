"""Reports boxes that become too small to detect."""

from collections.abc import Iterator

from tfexplore.augment.checks.evidence import AuditedRuns, RunEvidence
from tfexplore.findings import Finding
from tfexplore.graph.tensors import Array

TINY_PIXELS = 8  # A narrower box is below the finest stride of common detectors.


def count_tiny(boxes: Array, size: tuple[int, ...]) -> int:
    return int((((boxes[:, 2:] - boxes[:, :2]) * size).min(axis=1) < TINY_PIXELS).sum())


def findings(audited: AuditedRuns) -> Iterator[Finding[RunEvidence]]:
    runs = audited.runs[audited.runs["boxes_tiny"].fillna(0) > 0]
    if len(runs):
        evidence = RunEvidence.measured(runs["boxes_tiny"].sum(), audited.runs["boxes_in"].sum(), "boxes", runs)
        message = f"The pipeline shrinks {evidence.estimate.of('the boxes')} to under {TINY_PIXELS} pixels across."
        remedy = "Drop boxes below a minimum size after cropping, or use a larger input size."
        yield Finding("tiny-boxes", message, remedy, evidence)
