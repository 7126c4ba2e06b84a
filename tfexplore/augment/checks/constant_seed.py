"""A stateless step's seed never changes."""

from collections.abc import Iterator

from tfexplore.augment.checks.evidence import ALWAYS, Evidence, PipelineFinding
from tfexplore.augment.examination import Proof
from tfexplore.utils.formatting import listed


def findings(evidence: Evidence) -> Iterator[PipelineFinding]:
    if steps := [step for step in evidence.plan.steps if step.fixed_draws]:
        titles = listed([repr(title) for title in dict.fromkeys(step.title for step in steps)])
        yield PipelineFinding(
            "constant-seed",
            ALWAYS,
            [step.node for step in steps],
            f"The seed of {titles} is a constant, so every image gets the same draw, in every epoch.",
            "Give each element a seed of its own: zip the data set with tf.data.Dataset.random(), or call a "
            "tf.random.Generator's make_seeds() inside the map.",
            Proof(None, 0, {}),
        )
