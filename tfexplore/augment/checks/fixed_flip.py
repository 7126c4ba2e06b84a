"""Detects flips that are always applied, or never applied."""

from collections.abc import Iterator

from tfexplore.augment.checks.evidence import PipelineFacts, RunEvidence
from tfexplore.augment.model import Plan, PlannedStep
from tfexplore.augment.step_kinds import Change
from tfexplore.findings import Finding


def findings(facts: PipelineFacts) -> Iterator[Finding[RunEvidence]]:
    for step in facts.plan.steps:
        if step.kind.change is Change.FLIP and (probability := _probability(step, facts.plan)) in (0, 1):
            how_often = "always" if probability else "never"
            yield Finding(
                f"flip-{how_often}",
                f"'{step.title}' is {how_often} applied, so it adds no variety to the training data.",
                "Make the random choice with tf.random, because Python's and NumPy's generators run only once, during "
                "tracing. If you already do, check that the threshold lies within the range of the random value.",
                RunEvidence.certain(facts.plan, step),
                (step.node,),
            )


def _probability(step: PlannedStep, plan: Plan) -> float | None:
    if not step.when:
        return 1.0
    options = plan.options_containing(step)
    return options[0][1].probability if len(options) == 1 else None
