"""What a model's author recorded about its input and its outputs."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from tfexplore.graph.tensors import Array


class ScoreTransformation(IntEnum):
    IDENTITY = 0
    LOG = 1
    INVERSE_LOGISTIC = 2


class ScoreCalibration(NamedTuple):
    """A sigmoid for each class that makes the scores of different classes comparable."""

    transformation: ScoreTransformation
    default_score: float
    parameters: Array  # A row per class: scale, slope, offset and minimum score. A class without a sigmoid has NaN.

    def apply(self, labels: Array, scores: Array) -> Array:
        scale, slope, offset, minimum = self.parameters[labels.clip(0, len(self.parameters) - 1)].T
        with np.errstate(divide="ignore", invalid="ignore"):
            transformed = (scores, np.log(scores), logit(scores))[self.transformation]
            return np.where(scores > minimum, scale * expit(slope * transformed + offset), self.default_score)


class Normalization(NamedTuple):
    """The input is (pixel - mean) / std, for pixels in 0..255. Each field has one value, or one per channel."""

    mean: tuple[float, ...]
    std: tuple[float, ...]


@dataclass(frozen=True)
class Metadata:
    normalization: Normalization | None = None
    class_names: list[str] = field(default_factory=list)
    calibration: ScoreCalibration | None = None
    task: str | None = None  # The task as Ultralytics names it, such as "detect" or "pose".
