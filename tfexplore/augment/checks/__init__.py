"""The rules that detect mistakes in a pipeline. The rules about annotations are part of each annotation type."""

from collections.abc import Callable, Iterable

from tfexplore.augment.checks import boxes, data_order, not_checked, outputs, pixel_values, randomness, runs
from tfexplore.augment.checks.evidence import AuditedRuns, PipelineFacts, RunEvidence
from tfexplore.augment.trace import Step
from tfexplore.findings import Finding

# These rules read the steps of one run. Only the first finding is reported, so causes are listed before symptoms.
RUN_RULES: list[Callable[[list[Step]], Iterable[Finding[RunEvidence]]]] = [
    boxes.boxes_not_flipped,
    pixel_values.oversized_brightness,
    pixel_values.flat_image,
    pixel_values.out_of_range,
    pixel_values.no_effect,
]

# These rules need no data set.
RULES: list[Callable[[PipelineFacts], Iterable[Finding[RunEvidence]]]] = [
    randomness.live_in_serving,
    lambda facts: facts.examination.findings,
    data_order.split_leaks,
    data_order.pairs_shuffled_apart,
    pixel_values.scaled_twice,
    pixel_values.never_scaled,
    pixel_values.channels_reversed,
    randomness.cached_augmentation,
    randomness.constant_seed,
    randomness.shared_seed,
    randomness.one_draw_per_batch,
    randomness.fixed_flip,
    randomness.no_augmentation,
    runs.on_test_images,
    lambda facts: facts.examination.unchecked.values(),
    outputs.unfollowed_outputs,
]
# These findings are about too little variety, or about randomness that `random_validation` reports in any case.
_ONLY_FOR_TRAINING = {
    "no-augmentation", "flip-always", "flip-never", "constant-seed", "shared-draw", "cached-augmentation",
    "one-draw-per-batch", "live-in-serving", "no-effect",
}  # fmt: skip

AUDIT_RULES: list[Callable[[AuditedRuns], Iterable[Finding[RunEvidence]]]] = [
    runs.failed_runs,
    runs.on_samples,
    boxes.lost_boxes,
    boxes.tiny_boxes,
    not_checked.unfinished_audit,
]


def first_problem(steps: list[Step]) -> Finding[RunEvidence] | None:
    return next((finding for rule in RUN_RULES for finding in rule(steps)), None)


def findings_from(facts: PipelineFacts, audited: AuditedRuns | None = None) -> list[Finding[RunEvidence]]:
    """Apply all rules. A finding on the user's samples replaces the same finding on test images."""
    measured = [finding for rule in AUDIT_RULES for finding in rule(audited)] if audited else []
    replaced = {(finding.rule, node) for finding in measured for node in finding.nodes}
    replaced |= {(not_checked.RULE, node) for rule, node in replaced if rule == runs.FAILED_RUNS}
    general = [finding for rule in RULES for finding in rule(facts)]
    return [finding for finding in general if (finding.rule, finding.node) not in replaced] + measured


def for_validation(findings: Iterable[Finding[RunEvidence]], facts: PipelineFacts) -> list[Finding[RunEvidence]]:
    """Adapt a pipeline's findings to a data set that is not used for training."""
    return [*randomness.random_validation(facts), *(each for each in findings if each.rule not in _ONLY_FOR_TRAINING)]
