"""A gallery of the images whose prediction changed between two models."""

from tfexplore.prediction.tasks.classification import CLASSIFICATION
from tfexplore.prediction.tasks.detection import CONFIDENT_SCORE
from tfexplore.tuning.verification import Verification
from tfexplore.viewers.prediction_cards import prediction_card
from tfexplore.viewers.previews import render

_MAX_IMAGES = 12


def changed_gallery(result: Verification) -> str:
    """Return the gallery as HTML, or "" if there is nothing to show."""
    change, samples, names = result.change, result.baseline.examples.samples, result.baseline.class_names
    if not (change and samples and change.changed):
        return ""
    has_positions, pairs = change.task is not CLASSIFICATION, []
    for index in change.changed[:_MAX_IMAGES]:
        sample, truth = samples[index % len(samples)], None if has_positions else change.truths.get(index)
        answers = (side[index].above(CONFIDENT_SCORE) for side in (change.before, change.after))
        pairs.append([prediction_card(index, sample, answer, truth, names, is_static=True) for answer in answers])
    return render("changed_predictions", pairs=pairs, count=len(change.changed), has_positions=has_positions)
