"""Semantic segmentation: a class for each pixel."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tfexplore.graph.tensors import Array
from tfexplore.prediction.answer import UNKNOWN_CLASS, Answer
from tfexplore.prediction.measures import Measure, Statistic
from tfexplore.prediction.tasks.task import Confusions, Pairs, Task
from tfexplore.samples.sample import Sample

BACKGROUND = "background"


class Segmentation(Task):
    name = "segmentation"
    confusion_unit = "pixels"
    accuracy_name = "mean IoU per image"
    min_agreement = 0.98  # Rounding alone moves the pixels on the edges of regions.

    def truth(self, sample: Sample) -> Answer | None:
        if sample.masks is None:
            return None
        masks = sample.loaded().masks
        if sample.boxes is not None and sample.labels is not None and len(masks) == len(sample.labels):
            objects = Answer.of_class_map(np.where(masks.any(axis=0), masks.argmax(axis=0) + 1, 0))
            return replace(objects, labels=np.array([BACKGROUND, *sample.labels.tolist()], object)[objects.labels])
        if (masks == masks[0]).all():  # A greyscale mask may have been saved as RGB.
            return Answer.of_class_map(np.rint(masks[0]).astype(int))
        is_one_hot = masks.max() == 1 and (masks.sum(axis=0) == 1).all()
        return Answer.of_class_map(masks.argmax(axis=0)) if is_one_hot else None

    def score(self, prediction: Answer, truth: Answer) -> float:
        return float(np.nan_to_num(_mean_iou(self.confusions(prediction, truth))))

    def agreement(self, first: Answer, second: Answer) -> float:
        classes = first.class_map()
        return float(np.mean(classes == second.class_map(classes.shape)))

    def measures(self, pairs: Pairs) -> dict[str, Measure]:
        counts = [self.confusions(*pair) for pair in pairs]

        def mean_iou(included: Array) -> float:
            total: Confusions = Counter()
            for index in np.flatnonzero(included):
                total.update(counts[index])
            return _mean_iou(total)

        return {"miou": Statistic(mean_iou, len(pairs))}

    def confusions(self, prediction: Answer, truth: Answer) -> Confusions:
        assert truth.mask
        assert prediction.mask
        codes = truth.mask.unpack().astype(int) * len(prediction.labels) + prediction.mask.unpack(truth.mask.size)
        counts: Confusions = Counter()
        for code, count in enumerate(np.bincount(codes.ravel()).tolist()):
            true, predicted = divmod(code, len(prediction.labels))
            if count and truth.labels[true] != UNKNOWN_CLASS:
                counts[int(truth.labels[true]), int(prediction.labels[predicted])] += count
        return counts

    def uniformity_warning(self, predictions: Sequence[Answer]) -> str | None:
        is_one_class = len({label for each in predictions for label in each.labels.tolist()}) == 1
        return "Every pixel got the same class." if is_one_class else None


def _mean_iou(counts: Confusions) -> float:
    """Return the mean intersection over union of the classes that occur in the truth or in the prediction."""
    unions = Counter[int | None]()
    for pair, count in counts.items():
        unions.update(dict.fromkeys(pair, count))
    return float(np.mean([counts[label, label] / union for label, union in unions.items()])) if unions else np.nan


SEGMENTATION = Segmentation()
