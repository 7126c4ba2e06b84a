"""Detects pipelines in which nothing is random."""

from collections.abc import Iterator

from tfexplore.augment.checks.evidence import PipelineFacts, RunEvidence
from tfexplore.augment.step_kinds import Change
from tfexplore.findings import Finding


def findings(facts: PipelineFacts) -> Iterator[Finding[RunEvidence]]:
    plan, exam = facts.plan, facts.examination
    has_more_specific_finding = any(step.fixed_draws or step.kind.change is Change.FLIP for step in plan.steps)
    has_untested_randomness = exam.unchecked and any(step.draws for step in plan.steps)
    if not (exam.varying or has_more_specific_finding or has_untested_randomness):
        yield Finding(
            "no-augmentation",
            "No random step changes the image, so the model sees the same images in every epoch.",
            "If this pipeline is for training, call Keras's random layers with training=True. Use tf.random for random "
            "values, because Python's and NumPy's generators run only once, during tracing.",
            RunEvidence.certain(plan),
            ((plan.steps or [plan.input_step])[-1].node,),
        )
