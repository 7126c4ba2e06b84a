"""Detects stateless random steps whose seed never changes."""

from collections.abc import Iterator

from tfexplore.augment.checks.evidence import PipelineFacts, RunEvidence
from tfexplore.findings import Finding
from tfexplore.utils.formatting import listed


def findings(facts: PipelineFacts) -> Iterator[Finding[RunEvidence]]:
    if steps := [step for step in facts.plan.steps if step.fixed_draws]:
        titles = listed([repr(title) for title in dict.fromkeys(step.title for step in steps)])
        yield Finding(
            "constant-seed",
            f"The seed of {titles} is a constant, so every image gets the same random values in every epoch.",
            "Use a different seed for each element: zip the data set with tf.data.Dataset.random(), or call "
            "make_seeds() of a tf.random.Generator inside the map.",
            RunEvidence.certain(facts.plan),
            tuple(step.node for step in steps),
        )
