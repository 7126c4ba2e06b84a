"""Nothing is random."""

from collections.abc import Iterator

from tfexplore.augment.checks.evidence import ALWAYS, Evidence, PipelineFinding
from tfexplore.augment.examination import Proof
from tfexplore.augment.step_kinds import Change


def findings(evidence: Evidence) -> Iterator[PipelineFinding]:
    plan, exam = evidence.plan, evidence.examination
    has_own_finding = any(step.fixed_draws or step.kind.change is Change.FLIP for step in plan.steps)
    if not exam.varying and not has_own_finding and not (exam.gaps and any(step.draws for step in plan.steps)):
        yield PipelineFinding(
            "no-augmentation",
            ALWAYS,
            [(plan.steps or [plan.input_step])[-1].node],
            "Nothing random happens to the image, so every epoch sees the same pictures.",
            "If this is for training: call Keras's random layers with training=True, since training=False turns them "
            "off; and draw with tf.random, since Python's random and NumPy's run only once, at tracing.",
            Proof(None, 0, {}),
        )
