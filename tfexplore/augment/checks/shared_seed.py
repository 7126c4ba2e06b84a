"""Detects unrelated steps that use the same seed, and therefore the same random values."""

from collections.abc import Iterator
from itertools import combinations

from tfexplore.augment.checks.evidence import PipelineFacts, RunEvidence
from tfexplore.augment.model import Plan, PlannedStep
from tfexplore.findings import Finding
from tfexplore.utils.formatting import counted


def findings(facts: PipelineFacts) -> Iterator[Finding[RunEvidence]]:
    plan = facts.plan
    pairs = [pair for pair in combinations(plan.steps, 2) if _share_a_seed(*pair, plan) and _can_both_run(*pair, plan)]
    if pairs:
        steps = list(dict.fromkeys(step for pair in pairs for step in pair))
        first, second = pairs[0]
        others = f" The same applies to {counted(len(steps) - 2, 'other step')}." if steps[2:] else ""
        yield Finding(
            "shared-draw",
            f"'{first.title}' and '{second.title}' use the same random values, so they always vary together, and most "
            f"of their combinations never occur.{others}",
            "Use a different seed for each step: tf.random.split(seed, n) for stateless ops, or a different seed= for "
            "each layer.",
            RunEvidence.certain(plan, second),
            tuple(step.node for step in steps),
        )


def _share_a_seed(one: PlannedStep, other: PlannedStep, plan: Plan) -> bool:
    """Return whether the steps have different random ops with the same seed. Sharing one op is deliberate."""

    def own_streams(step: PlannedStep, but: PlannedStep) -> set[str | None]:
        return {plan.program.ops[draw].stream for draw in step.draws if draw not in but.draws} - {None}

    return not own_streams(one, other).isdisjoint(own_streams(other, one))


def _can_both_run(one: PlannedStep, other: PlannedStep, plan: Plan) -> bool:
    for decision in plan.decisions:
        first, second = decision.options_under(one.when), decision.options_under(other.when)
        if first is not None and second is not None and set(first).isdisjoint(second):
            return False
    return True
