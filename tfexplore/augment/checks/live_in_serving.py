"""Random steps run when the model is served."""

from collections.abc import Iterator

from tfexplore.augment.checks.evidence import ALWAYS, Evidence, PipelineFinding
from tfexplore.augment.examination import Proof
from tfexplore.graph.packaging import LIVE_SIGNATURE


def findings(evidence: Evidence) -> Iterator[PipelineFinding]:
    if serving := evidence.serving:
        where = (
            "with training=False" if serving.signature == LIVE_SIGNATURE else f"in the signature {serving.signature!r}"
        )
        yield PipelineFinding(
            "live-in-serving",
            ALWAYS,
            serving.nodes,
            f"Random augmentation runs {where}, so predictions vary from call to call.",
            "Have the layer obey its `training` argument and export with training=False, or move the augmentation into "
            "the input pipeline.",
            Proof(None, 0, {}),
        )
