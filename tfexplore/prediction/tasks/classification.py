"""Classification: one class for each image."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from tfexplore.prediction.answer import Answer
from tfexplore.prediction.measures import Measure, Proportion
from tfexplore.prediction.tasks.task import Confusions, Pairs, Task
from tfexplore.samples.sample import Sample

_MIN_IMAGES_FOR_ONE_CLASS = 4  # Fewer images than this often show the same thing.


class Classification(Task):
    name = "classification"
    confusion_unit = "images"
    accuracy_name = "top-1 accuracy"

    def truth(self, sample: Sample) -> Answer | None:
        labels = sample.labels
        if labels is None or sample.boxes is not None or labels.size != 1:
            return None
        return Answer(labels.ravel(), np.ones(1))

    def score(self, prediction: Answer, truth: Answer) -> float:
        """Return the reciprocal of the true class's rank. Unlike its probability, this does not reward confidence."""
        ranks = np.flatnonzero(prediction.labels == truth.labels[0])
        return 1 / (int(ranks[0]) + 1) if len(ranks) else 0.0

    def accuracy(self, prediction: Answer, truth: Answer) -> float:
        return float(prediction.labels[0] == truth.labels[0])

    def agreement(self, first: Answer, second: Answer) -> float:
        return float(first.labels[0] == second.labels[0])

    def measures(self, pairs: Pairs) -> dict[str, Measure]:
        scores = np.array([self.score(*pair) for pair in pairs])
        return {"top1": Proportion(scores == 1), "top5": Proportion(scores >= 1 / 5)}

    def confusions(self, prediction: Answer, truth: Answer) -> Confusions:
        return Counter([(int(truth.labels[0]), int(prediction.labels[0]))])

    def uniformity_warning(self, predictions: Sequence[Answer]) -> str | None:
        is_one_class = len({int(each.labels[0]) for each in predictions}) == 1
        return (
            "Every image got the same class."
            if is_one_class and len(predictions) >= _MIN_IMAGES_FOR_ONE_CLASS
            else None
        )

    def reported(self, prediction: Answer) -> Answer:
        return Answer(prediction.labels[:1], prediction.scores[:1])


CLASSIFICATION = Classification()
