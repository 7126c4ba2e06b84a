"""A mask of classes gains new values."""

from collections.abc import Iterator

from tfexplore.augment.checks.evidence import UNKNOWN, Evidence, PipelineFinding


def findings(evidence: Evidence) -> Iterator[PipelineFinding]:
    if found := evidence.examination.new_mask_values:
        yield PipelineFinding(
            "mask-interpolated",
            UNKNOWN,
            [found.node],
            f"A mask of two classes came out with {found.values:,} values, so its edges are of other classes.",
            'Resize and warp masks with the nearest neighbour: method="nearest", or in Keras interpolation="nearest".',
            found.proof,
        )
