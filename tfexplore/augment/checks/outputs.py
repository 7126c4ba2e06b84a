"""The rules about targets, mixed labels, and outputs that were not followed."""

from collections.abc import Iterator

from tfexplore.augment.checks import not_checked
from tfexplore.augment.checks.evidence import ExampleRun, PipelineFacts, RunEvidence
from tfexplore.augment.model import NamedOutput, PlannedStep
from tfexplore.findings import Finding


def misaligned_target(
    outcomes: list[bool], example: ExampleRun, step: PlannedStep | None, node: str
) -> Finding[RunEvidence]:
    evidence = RunEvidence(outcomes.count(False), len(outcomes), example)
    where = f" after '{step.title}'" if step else ""
    return Finding(
        "target-adrift",
        f"The target image is misaligned with the input image{where}, in {evidence.affected} of {evidence.total} test "
        "runs.",
        "Apply the same steps with the same random values to both images. If the target is larger, multiply the crop's "
        "offsets and size by its scale.",
        evidence,
        (node,),
    )


def unchecked_output(output: NamedOutput, reason: str) -> Finding[RunEvidence]:
    return not_checked.finding(
        f"tfexplore did not check {output.name}, because {reason}.",
        "If it describes the image's content, compare it with the image in a few results of the pipeline.",
        output.tensor.node,
    )


def unfollowed_outputs(facts: PipelineFacts) -> Iterator[Finding[RunEvidence]]:
    for output in facts.plan.other_outputs.unfollowed:
        yield unchecked_output(output, "it was not recognised as boxes, a mask, keypoints, a target or a class label")
