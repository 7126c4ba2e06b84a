"""Random steps run when the model is served."""

from collections.abc import Iterator

from tfexplore.augment.checks.evidence import ALWAYS, Evidence, PipelineFinding


def findings(evidence: Evidence) -> Iterator[PipelineFinding]:
    if serving := evidence.serving:
        yield PipelineFinding(
            "live-in-serving",
            ALWAYS,
            serving.nodes,
            f"Random augmentation runs in the signature {serving.signature!r}, so predictions vary from call to call.",
            "Export the model with training=False, or move the augmentation into the input pipeline.",
        )
