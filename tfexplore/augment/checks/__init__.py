"""The rules that detect mistakes in a pipeline. The rules about annotations are part of each annotation type."""

from collections.abc import Callable, Iterable

from tfexplore.augment.checks import (
    cached_augmentation,
    constant_seed,
    fixed_flip,
    live_in_serving,
    no_augmentation,
    not_checked,
    run_problems,
    scaled_twice,
    shared_seed,
)
from tfexplore.augment.checks.evidence import AuditedRuns, PipelineFacts, RunEvidence
from tfexplore.augment.checks.per_audit import failed_runs, lost_boxes, tiny_boxes
from tfexplore.augment.checks.per_run import boxes_not_flipped, flat_image, no_effect, out_of_range
from tfexplore.augment.trace import Step
from tfexplore.findings import Finding

# These rules read the steps of one run. Only the first finding is reported, so causes are listed before symptoms.
RUN_RULES: list[Callable[[list[Step]], Iterable[Finding[RunEvidence]]]] = [
    boxes_not_flipped.findings,
    out_of_range.oversized_brightness,
    flat_image.findings,
    out_of_range.findings,
    no_effect.findings,
]

# These rules need no data set.
RULES: list[Callable[[PipelineFacts], Iterable[Finding[RunEvidence]]]] = [
    live_in_serving.findings,
    lambda facts: facts.examination.annotation_findings,
    scaled_twice.findings,
    cached_augmentation.findings,
    constant_seed.findings,
    shared_seed.findings,
    fixed_flip.findings,
    no_augmentation.findings,
    run_problems.on_test_images,
    lambda facts: facts.examination.unchecked.values(),
]

AUDIT_RULES: list[Callable[[AuditedRuns], Iterable[Finding[RunEvidence]]]] = [
    failed_runs.findings,
    run_problems.on_samples,
    lost_boxes.findings,
    tiny_boxes.findings,
    not_checked.unfinished_audit,
]


def first_problem(steps: list[Step]) -> Finding[RunEvidence] | None:
    return next((finding for rule in RUN_RULES for finding in rule(steps)), None)


def findings_from(facts: PipelineFacts, audited: AuditedRuns | None = None) -> list[Finding[RunEvidence]]:
    """Apply all rules. A finding on the user's samples replaces the same finding on test images."""
    measured = [finding for rule in AUDIT_RULES for finding in rule(audited)] if audited else []
    replaced = {(finding.rule, node) for finding in measured for node in finding.nodes}
    replaced |= {(not_checked.RULE, node) for rule, node in replaced if rule == failed_runs.RULE}
    general = [finding for rule in RULES for finding in rule(facts)]
    return [finding for finding in general if (finding.rule, finding.node) not in replaced] + measured
