"""Boxes are dropped."""

from collections.abc import Iterator

from tfexplore.augment.checks.evidence import AuditedRuns, PipelineFinding
from tfexplore.augment.checks.rates import rate_of
from tfexplore.augment.model import PlannedStep
from tfexplore.augment.step_kinds import Change
from tfexplore.utils.formatting import percent


def findings(audited: AuditedRuns) -> Iterator[PipelineFinding]:
    runs = audited.runs[audited.runs["boxes_out"].notna() & (audited.runs["boxes_in"] > 0)]
    lost = (runs["boxes_in"] - runs["boxes_out"]).clip(lower=0)
    if not lost.any():
        return
    rate, emptied = rate_of(lost.sum(), runs["boxes_in"].sum()), runs["boxes_out"] == 0
    message = f"{rate} of boxes are lost, and {rate_of(emptied.sum(), len(runs))} of runs end with none."
    losses = {}  # for each step that may lose a box, the share that is lost in the runs through it
    for step in audited.plan.steps:
        through = runs["path"].isin(_paths_through(step, audited))
        if step.kind.may_lose_boxes and lost[through].any():
            losses[step] = lost[through].sum() / runs["boxes_in"][through].sum()
    worst = sorted(losses, key=lambda step: -losses[step])
    example = lost > 0
    remedy = "Skip examples that are left with no box, or narrow the ranges of the steps that move the image."
    if worst:
        message += f" The worst step is '{worst[0].title}': its runs lose {percent(losses[worst[0]])} of their boxes."
        example &= runs["path"].isin(_paths_through(worst[0], audited))
    if worst and worst[0].kind.change is Change.CROP:
        remedy = (
            "Raise that crop's min_object_covered or its smallest area, or skip examples that are left with no box."
        )
    yield PipelineFinding("lost-boxes", rate, [step.node for step in worst], message, remedy, shown_by=runs[example])


def _paths_through(step: PlannedStep, audited: AuditedRuns) -> list[str]:
    return [path for path, picks in audited.picks.items() if audited.plan.takes(step, picks)]
