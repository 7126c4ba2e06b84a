"""Detects random steps that come before cache()."""

from collections.abc import Iterator

from tfexplore.augment.checks.evidence import PipelineFacts, RunEvidence
from tfexplore.findings import Finding
from tfexplore.utils.formatting import listed


def findings(facts: PipelineFacts) -> Iterator[Finding[RunEvidence]]:
    if steps := [step for step in facts.plan.steps if step.cached_by and step.id in facts.examination.varying]:
        titles = listed([repr(title) for title in dict.fromkeys(step.title for step in steps)])
        yield Finding(
            "cached-augmentation",
            f"cache() stores the result of {titles}, so every epoch repeats the augmentation of the first epoch.",
            "Call cache() before the map that augments, and after the maps that only decode and resize.",
            RunEvidence.certain(facts.plan, steps[0]),
            tuple(step.node for step in steps),
        )
