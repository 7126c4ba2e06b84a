"""Unrelated steps draw from one seed, and so move together."""

from collections.abc import Iterator
from itertools import combinations

from tfexplore.augment.checks.evidence import ALWAYS, Evidence, PipelineFinding, run_through
from tfexplore.augment.model import Plan, PlannedStep
from tfexplore.utils.formatting import counted


def findings(evidence: Evidence) -> Iterator[PipelineFinding]:
    plan = evidence.plan
    pairs = [pair for pair in combinations(plan.steps, 2) if _share_a_seed(*pair, plan) and not _exclude(*pair, plan)]
    if pairs:
        steps = list(dict.fromkeys(step for pair in pairs for step in pair))
        first, second = pairs[0]
        others = f" So it is with {counted(len(steps) - 2, 'other step')}." if steps[2:] else ""
        yield PipelineFinding(
            "shared-draw",
            ALWAYS,
            [step.node for step in steps],
            f"'{first.title}' and '{second.title}' draw the same numbers, so they always move together, and most of "
            f"their combinations never occur.{others}",
            "Give each step its own seed: tf.random.split(seed, n) for stateless ops, or another seed= for each layer.",
            run_through(second, plan),
        )


def _share_a_seed(one: PlannedStep, other: PlannedStep, plan: Plan) -> bool:
    """Two ops with one stream. One op that sets two steps was meant to."""

    def own_streams(step: PlannedStep, but: PlannedStep) -> set[str | None]:
        return {plan.program.ops[draw].stream for draw in step.draws if draw not in but.draws} - {None}

    return not own_streams(one, other).isdisjoint(own_streams(other, one))


def _exclude(one: PlannedStep, other: PlannedStep, plan: Plan) -> bool:
    """Whether no run takes both."""
    for decision in plan.decisions:
        mine, theirs = decision.options_under(one.when), decision.options_under(other.when)
        if mine is not None and theirs is not None and set(mine).isdisjoint(theirs):
            return True
    return False
