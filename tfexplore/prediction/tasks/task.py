"""The interface of a task."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from typing import ClassVar, TypeAlias

from tfexplore.prediction.answer import Answer
from tfexplore.prediction.measures import Measure
from tfexplore.samples.sample import Sample

Pairs: TypeAlias = Sequence[tuple[Answer, Answer]]  # Each prediction with its truth.
Confusions: TypeAlias = Counter[tuple[int | None, int | None]]  # By true and predicted class. None means no object.


class Task(ABC):
    """Scores predictions against the truth. A truth that is passed to these methods uses the model's class numbers."""

    name: ClassVar[str]
    confusion_unit: ClassVar[str]
    accuracy_name: ClassVar[str]  # What `accuracy` measures.
    min_agreement: ClassVar[float] = 1.0  # A prediction whose `agreement` is lower counts as changed.

    @abstractmethod
    def truth(self, sample: Sample) -> Answer | None:
        """Return a sample's annotation with its own labels, or None if it has none for this task."""

    @abstractmethod
    def score(self, prediction: Answer, truth: Answer) -> float:
        """Return how good one prediction is, from 0 to 1."""

    def accuracy(self, prediction: Answer, truth: Answer) -> float:
        """Return a figure from 0 to 1 for one prediction, whose mean over many predictions is a usual metric."""
        return self.score(prediction, truth)

    @abstractmethod
    def agreement(self, first: Answer, second: Answer) -> float:
        """Return the share of one image's classes, objects or pixels that two models predict alike."""

    @abstractmethod
    def measures(self, pairs: Pairs) -> dict[str, Measure]:
        """Return the task's metrics by name, the main one first."""

    @abstractmethod
    def confusions(self, prediction: Answer, truth: Answer) -> Confusions: ...

    @abstractmethod
    def uniformity_warning(self, predictions: Sequence[Answer]) -> str | None:
        """Return a sentence if the predictions are suspiciously alike, as they are for wrongly scaled input."""

    def reported(self, prediction: Answer) -> Answer:
        """Return the part of a prediction that goes into the table."""
        return prediction
