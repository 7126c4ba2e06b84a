"""Lists what the checks examined, so that a user can judge what an empty result means."""

from tfexplore.augment.checks.evidence import PipelineFacts
from tfexplore.utils.formatting import format_count


def checked_parts(facts: PipelineFacts) -> list[str]:
    exam = facts.examination
    if not exam.runs:
        return []
    steps = format_count(len(facts.plan.steps), "step")
    parts = [f"the pixel values and the randomness of {steps}, in {exam.runs} test runs", *exam.checked]
    return [*parts, "the order of the data set's stages"] if facts.source.has_stages else parts
