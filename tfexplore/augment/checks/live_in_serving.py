"""Detects random steps that also run when the model is served."""

from collections.abc import Iterator

from tfexplore.augment.checks.evidence import PipelineFacts, RunEvidence
from tfexplore.findings import Finding
from tfexplore.graph.packaging import LIVE_SIGNATURE


def findings(facts: PipelineFacts) -> Iterator[Finding[RunEvidence]]:
    if serving := facts.serving:
        is_live_model = serving.signature == LIVE_SIGNATURE
        where = "even with training=False" if is_live_model else f"in the signature {serving.signature!r}"
        yield Finding(
            "live-in-serving",
            f"Random augmentation runs {where}, so predictions vary from call to call.",
            "Make the layer respect its `training` argument and export with training=False, or move the augmentation "
            "into the input pipeline.",
            RunEvidence.certain(facts.plan),
            tuple(serving.nodes),
        )
