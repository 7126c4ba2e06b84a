"""What can be wrong with a pipeline, one file a rule."""

from collections.abc import Callable, Iterator

from tfexplore.augment.checks import (
    adrift,
    cached_augmentation,
    constant_seed,
    fixed_flip,
    live_in_serving,
    mask_interpolated,
    no_augmentation,
    not_checked,
    scaled_twice,
    shared_draw,
    step_faults,
)
from tfexplore.augment.checks.evidence import AuditedRuns, Evidence, PipelineFinding
from tfexplore.augment.checks.in_a_run import boxes_not_flipped, flat_image, no_effect, out_of_range
from tfexplore.augment.checks.over_an_audit import failed_runs, lost_boxes, tiny_boxes
from tfexplore.augment.examination import Fault
from tfexplore.augment.trace import Step

# Each reads the steps of one run. The first that finds a fault is believed, so a cause comes before its symptoms.
STEP_FAULTS: list[Callable[[list[Step]], Fault | None]] = [
    boxes_not_flipped.fault,
    out_of_range.oversized_brightness,
    flat_image.fault,
    out_of_range.fault,
    no_effect.fault,
]

# These need no data set.
RULES: list[Callable[[Evidence], Iterator[PipelineFinding]]] = [
    live_in_serving.findings,
    adrift.findings,
    mask_interpolated.findings,
    scaled_twice.findings,
    cached_augmentation.findings,
    constant_seed.findings,
    shared_draw.findings,
    fixed_flip.findings,
    no_augmentation.findings,
    step_faults.on_test_pictures,
    not_checked.findings,
]

AUDIT_RULES: list[Callable[[AuditedRuns], Iterator[PipelineFinding]]] = [
    failed_runs.findings,
    step_faults.on_samples,
    lost_boxes.findings,
    tiny_boxes.findings,
    not_checked.unfinished_audit,
]


def first_fault(steps: list[Step]) -> Fault | None:
    return next(filter(None, (find(steps) for find in STEP_FAULTS)), None)


def findings_from(evidence: Evidence, audited: AuditedRuns | None = None) -> list[PipelineFinding]:
    """Where the user's own samples show a fault, that stands in place of the same on a test picture."""
    measured = [finding for rule in AUDIT_RULES for finding in rule(audited)] if audited else []
    shown = {(finding.rule, node) for finding in measured for node in finding.nodes}
    failing = {node for finding in measured if finding.rule == failed_runs.RULE for node in finding.nodes}
    shown |= {(not_checked.RULE, node) for node in failing}
    general = [finding for rule in RULES for finding in rule(evidence)]
    return [finding for finding in general if (finding.rule, finding.node) not in shown] + measured
