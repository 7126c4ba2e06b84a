"""Decodes outputs with the user's own function."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np

from tfexplore.errors import Argument, TfExploreError
from tfexplore.graph.tensors import Array
from tfexplore.prediction.answer import Answer
from tfexplore.prediction.decoders.decoder import Decoder, ModelOutputs
from tfexplore.prediction.tasks.classification import CLASSIFICATION
from tfexplore.prediction.tasks.detection import DETECTION
from tfexplore.prediction.tasks.segmentation import SEGMENTATION
from tfexplore.samples.sample import Sample

DecodeFunction: TypeAlias = Callable[[dict[str, Array]], Any]

_FORMS = (
    'It must return a score for each class, or a dict with "boxes" (and "scores" and "labels"), "masks" or "labels".'
)


class CustomDecoder(Decoder):
    def __init__(self, function: DecodeFunction, first_outputs: Mapping[str, Array]) -> None:
        self._function = function
        first = self.decode(first_outputs)
        self.task = SEGMENTATION if first.mask else CLASSIFICATION if first.boxes is None else DETECTION

    @classmethod
    def recognise(cls, model: ModelOutputs) -> None:
        return None

    def decode(self, outputs: Mapping[str, Array]) -> Answer:
        try:
            return _as_answer(self._function(dict(outputs)))
        except Exception as error:  # The user's code may raise anything.
            problem = f" failed with {type(error).__name__}: {error}. It gets a dict of the outputs {list(outputs)}."
            raise TfExploreError("The function in ", Argument("decode"), f"{problem} {_FORMS}") from error


def _as_answer(result: Any) -> Answer:
    given = (
        vars(result) if isinstance(result, Sample) else result if isinstance(result, Mapping) else {"scores": result}
    )
    parts = {
        name: np.asarray(given[name]) for name in ("boxes", "masks", "labels", "scores") if given.get(name) is not None
    }
    if "masks" in parts and "boxes" not in parts:
        return Answer.of_class_map(parts["masks"].reshape(parts["masks"].shape[-2:]).astype(int))
    boxes = parts["boxes"].reshape(-1, 4) if "boxes" in parts else None
    if boxes is None and "labels" not in parts:
        scores = parts["scores"].squeeze().astype(float)
        [class_count] = scores.shape
        return Answer.ranked(np.arange(class_count), scores)
    count = parts["labels"].size if boxes is None else len(boxes)
    labels, scores = parts.get("labels", np.zeros(count)), parts.get("scores", np.ones(count))
    return Answer.ranked(labels.reshape(count), scores.reshape(count), boxes)
