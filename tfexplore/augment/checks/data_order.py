"""The rules about how a data set is shuffled, split and zipped."""

from collections.abc import Iterator

from tfexplore.augment.checks.evidence import PipelineFacts, RunEvidence
from tfexplore.findings import Finding


def split_leaks(facts: PipelineFacts) -> Iterator[Finding[RunEvidence]]:
    """Detect take() or skip() after a shuffle that is redone in each epoch."""
    if stages := facts.source.leaking_splits:
        yield Finding(
            "split-leaks",
            "take() or skip() follows a shuffle that is redone in each epoch, so it selects other examples each time. "
            "If it splits the data, the model is trained on the validation examples.",
            "Split before you shuffle, or pass a seed and reshuffle_each_iteration=False to that shuffle. list_files "
            "and image_dataset_from_directory also shuffle, unless you pass shuffle=False.",
            RunEvidence(is_certain=True),
            stages,
        )


def pairs_shuffled_apart(facts: PipelineFacts) -> Iterator[Finding[RunEvidence]]:
    """Detect zipped sources that have different orders. Images that are mixed may have, and so may unpaired ones."""
    is_unpaired = facts.source.pipeline_count > 1 and not facts.source.zips_copies
    if (stages := facts.source.zips_shuffled_apart) and not (facts.plan.partners or is_unpaired):
        yield Finding(
            "pairs-shuffled-apart",
            "The data sets that are zipped together are shuffled separately, so the parts of an element do not belong "
            "to the same example.",
            "Zip first, and then shuffle. list_files shuffles by default, so pass shuffle=False to it.",
            RunEvidence(is_certain=True),
            stages,
        )
