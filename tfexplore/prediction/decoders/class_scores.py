"""Decodes a classifier's vector of logits or probabilities."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, softmax

from tfexplore.graph.tensors import Array
from tfexplore.prediction.answer import Answer
from tfexplore.prediction.decoders.decoder import Activation, Decoder, ModelOutputs, Output
from tfexplore.prediction.tasks.classification import CLASSIFICATION

_KEPT_CLASSES = 10
_MAX_SOFTMAX_SUM = 1.5  # Rounding each probability to 8 bits changes the sum considerably.
_SUM_TOLERANCE = 1e-3  # Probabilities add up to 1 within this, even in float16.


@dataclass
class ClassScores(Decoder):
    output: str
    size: int
    is_logits: bool

    task = CLASSIFICATION

    def __post_init__(self) -> None:
        self.class_count = max(2, self.size)

    @classmethod
    def recognise(cls, model: ModelOutputs) -> Self | None:
        found = []
        for output in model.outputs:
            if (size := _vector_size(output.value)) and (is_logits := _is_logits(output, size, model)) is not None:
                found.append(cls(output.name, size, is_logits))
        if len({each.size for each in found}) > 1:  # The model has several heads, and only a class count can choose.
            found = [each for each in found if each.class_count == model.expected_classes]
        has_other_heads = any(each.value.ndim > 2 and not _vector_size(each.value) for each in model.outputs)
        if has_other_heads and not model.expected_classes:
            return None
        return min(found, key=lambda each: each.is_logits, default=None)

    def decode(self, outputs: Mapping[str, Array]) -> Answer:
        scores = probabilities(outputs[self.output].ravel()[: self.size], self.is_logits)
        return Answer.ranked(np.arange(len(scores)), scores, most=_KEPT_CLASSES)


def probabilities(scores: Array, is_logits: bool) -> Array:
    """Return a probability for each class along the last axis. One value is the probability of the second class."""
    scores = scores.astype(float)
    if scores.shape[-1] == 1:
        positive = expit(scores) if is_logits else scores
        return np.concatenate([1 - positive, positive], axis=-1)
    return np.asarray(softmax(scores, axis=-1)) if is_logits else scores


def _vector_size(value: Array) -> int | None:
    """Return the number of values for one image, if they form a vector such as (N,), (B, N) or (B, 1, 1, N)."""
    if value.dtype.kind in "biuOSU" or not value.size:
        return None
    shape = value.shape[1:] if value.ndim > 1 else value.shape
    is_vector = len(shape) <= 1 or set(shape[:-1]) == {1} or shape[1:] == (1, 1)
    return int(np.prod(shape)) if is_vector else None


def _is_logits(output: Output, size: int, model: ModelOutputs) -> bool | None:
    """Return whether a vector holds logits or probabilities, or None if it seems to hold something else."""
    values, activation = output.value.ravel()[:size].astype(float), output.activation
    is_expected = max(2, size) == model.expected_classes
    if activation is Activation.SOFTMAX:  # A detector may flatten the softmaxes of all its anchors into one vector.
        return False if values.sum() <= _MAX_SOFTMAX_SUM else None
    if activation is Activation.SIGMOID:
        return False
    if activation is Activation.LINEAR:
        return True if size > 1 or is_expected else None  # A single linear output is usually a regression.
    if size > 1 and values.min() >= 0 and abs(values.sum() - 1) < _SUM_TOLERANCE:
        return False
    return True if is_expected else None
