"""A flip has no draw, or one that always falls the same way."""

from collections.abc import Iterator

from tfexplore.augment.checks.evidence import ALWAYS, Evidence, PipelineFinding, run_through
from tfexplore.augment.model import Plan, PlannedStep
from tfexplore.augment.step_kinds import Change


def findings(evidence: Evidence) -> Iterator[PipelineFinding]:
    for step in evidence.plan.steps:
        if step.kind.change is Change.FLIP and (probability := _probability(step, evidence.plan)) in (0, 1):
            how = "always" if probability else "never"
            yield PipelineFinding(
                f"flip-{how}",
                ALWAYS,
                [step.node],
                f"'{step.title}' is {how} taken, so it adds no variety.",
                "Draw the coin inside the graph, with tf.random: Python's or NumPy's is drawn once, at tracing. "
                "If there is a draw, check its threshold against its range.",
                run_through(step, evidence.plan),
            )


def _probability(step: PlannedStep, plan: Plan) -> float | None:
    if not step.when:
        return 1.0
    holding = plan.options_holding(step)
    return holding[0][1].probability if len(holding) == 1 else None
