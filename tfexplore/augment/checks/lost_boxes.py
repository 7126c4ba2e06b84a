"""Boxes are dropped."""

from collections.abc import Iterator

from tfexplore.augment.checks.evidence import Evidence, PipelineFinding
from tfexplore.augment.checks.rates import rate_of
from tfexplore.augment.model import PlannedStep
from tfexplore.augment.step_kinds import Change
from tfexplore.wording import percent


def findings(evidence: Evidence) -> Iterator[PipelineFinding]:
    runs = evidence.runs[evidence.runs["boxes_out"].notna() & (evidence.runs["boxes_in"] > 0)]
    lost = (runs["boxes_in"] - runs["boxes_out"]).clip(lower=0)
    if not lost.any():
        return
    rate, emptied = rate_of(lost.sum(), runs["boxes_in"].sum()), runs["boxes_out"] == 0
    message = f"{rate} of boxes are lost, and {rate_of(emptied.sum(), len(runs))} of runs end with none."
    crops = [step for step in evidence.plan.steps if step.kind.change is Change.CROP]
    through = {crop: runs["path"].isin(_paths_through(crop, evidence)) for crop in crops}
    harm = emptied if emptied.any() else lost > 0
    worst = sorted((crop for crop in crops if harm[through[crop]].any()), key=lambda c: -harm[through[c]].mean())
    if worst:
        outcome = "end with no box" if emptied.any() else "lose a box"
        share = percent(harm[through[worst[0]]].mean())
        message += f" The worst step is '{worst[0].title}': {share} of its runs {outcome}."
    remedy = "Raise that crop's min_object_covered or its smallest area, or skip examples that are left with no box."
    example = runs[harm & through[worst[0]]] if worst else runs[harm]
    yield PipelineFinding("lost-boxes", rate, [crop.node for crop in worst], message, remedy, example)


def _paths_through(step: PlannedStep, evidence: Evidence) -> list[str]:
    return [path for path, picks in evidence.picks.items() if evidence.plan.takes(step, picks)]
