"""Predicts from the image of each step of a run."""

import zlib
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from tfexplore.augment.trace import Step
from tfexplore.errors import TfExploreError
from tfexplore.prediction.answer import Answer
from tfexplore.prediction.predictor import Predictor
from tfexplore.runtime.inputs.examples import Examples
from tfexplore.samples.sample import Sample

_MAX_REMEMBERED = 64


class StepPredictor:
    """Many steps leave the image as it is, or repeat an earlier result, so recent predictions are remembered."""

    def __init__(self, examples: Examples, predictor: Predictor) -> None:
        self.examples, self.predictor = examples, predictor
        self._recent: dict[tuple[tuple[int, ...], int], Answer | None] = {}

    def predictions(self, steps: Sequence[Step]) -> list[Answer | None]:
        """Return the prediction for each step, or None for a step whose image is empty."""
        return [self._predict(step) if step.image.size else None for step in steps]

    def _predict(self, step: Step) -> Answer | None:
        picture = np.ascontiguousarray(step.picture)
        if (key := (picture.shape, zlib.crc32(picture.data))) not in self._recent:
            example = self.examples.of_sample(Sample(picture))
            self._recent[key] = self.predictor.decode(example, self.examples.model.run(example))
        self._recent[key] = answer = self._recent.pop(key)
        if len(self._recent) > _MAX_REMEMBERED:
            del self._recent[next(iter(self._recent))]
        return answer

    def truth(self, step: Step) -> Answer | None:
        """Return a step's annotation with the sample's own labels, or None if the pipeline has lost track of it."""
        boxes = None if step.boxes is None else np.sort(step.boxes.clip(0, 1).reshape(-1, 2, 2), 1).reshape(-1, 4)
        size = step.size if step.masks is None else step.masks.shape[1:]
        with suppress(TfExploreError):
            return self.predictor.truth(Sample(np.zeros(size, np.uint8), boxes, step.labels, step.masks))
        return None
