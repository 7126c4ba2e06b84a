"""A random step lies before cache()."""

from collections.abc import Iterator

from tfexplore.augment.checks.evidence import ALWAYS, Evidence, PipelineFinding, run_through
from tfexplore.utils.formatting import listed


def findings(evidence: Evidence) -> Iterator[PipelineFinding]:
    steps = [step for step in evidence.plan.steps if step.cached_by and step.id in evidence.examination.varying]
    if steps:
        titles = listed([repr(title) for title in dict.fromkeys(step.title for step in steps)])
        yield PipelineFinding(
            "cached-augmentation",
            ALWAYS,
            [step.node for step in steps],
            f"cache() stores the result of {titles}, so every epoch repeats the first one's draws.",
            "Call cache() before the map that augments, and after those that only decode and resize.",
            run_through(steps[0], evidence.plan),
        )
