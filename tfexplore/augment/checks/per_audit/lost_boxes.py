"""Reports boxes that the pipeline drops."""

from collections.abc import Iterator

from tfexplore.augment.checks.evidence import AuditedRuns, RunEvidence
from tfexplore.augment.checks.rates import rate_of
from tfexplore.augment.model import PlannedStep
from tfexplore.augment.step_kinds import Change
from tfexplore.findings import Finding
from tfexplore.utils.formatting import percent


def findings(audited: AuditedRuns) -> Iterator[Finding[RunEvidence]]:
    runs = audited.runs[audited.runs["boxes_out"].notna() & (audited.runs["boxes_in"] > 0)]
    lost = (runs["boxes_in"] - runs["boxes_out"]).clip(lower=0)
    if not lost.any():
        return
    share_lost = {}  # for each step that can lose boxes, in the runs through that step
    for step in audited.plan.steps:
        through = runs["path"].isin(_paths_through(step, audited))
        if step.kind.may_lose_boxes and lost[through].any():
            share_lost[step] = lost[through].sum() / runs["boxes_in"][through].sum()
    worst_first = sorted(share_lost, key=lambda step: -share_lost[step])
    rate, emptied = rate_of(lost.sum(), runs["boxes_in"].sum()), (runs["boxes_out"] == 0).mean()
    message = f"The pipeline loses {rate.of('the boxes')}, and {percent(emptied)} of the runs end with no box."
    remedy = "Skip examples that have no box left, or narrow the ranges of the steps that move the image."
    is_example = lost > 0
    if worst_first:
        worst = worst_first[0]
        message += f" Runs through '{worst.title}' lose the most: {percent(share_lost[worst])} of their boxes."
        is_example &= runs["path"].isin(_paths_through(worst, audited))
        if worst.kind.change is Change.CROP:
            remedy = "Increase that crop's min_object_covered or smallest area, or skip examples that have no box left."
    evidence = RunEvidence.measured(lost.sum(), runs["boxes_in"].sum(), "boxes", runs[is_example])
    yield Finding("lost-boxes", message, remedy, evidence, tuple(step.node for step in worst_first))


def _paths_through(step: PlannedStep, audited: AuditedRuns) -> list[str]:
    return [path for path, picks in audited.picks.items() if audited.plan.takes(step, picks)]
