"""Decodes the raw output of YOLOv5 and of YOLOv8 and later, and applies non-max suppression."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from tfexplore.graph.tensors import Array
from tfexplore.prediction.answer import Answer
from tfexplore.prediction.decoders.decoder import Activation, Decoder, ModelOutputs
from tfexplore.prediction.decoders.detection_lists import MAX_RELATIVE_COORDINATE
from tfexplore.prediction.tasks.detection import CONFIDENT_SCORE, DETECTION, MAX_DETECTIONS, box_iou

_STRIDES = ((8, 16, 32), (8, 16, 32, 64), (4, 8, 16, 32), (16, 32))
_ANCHORS_IN_V5 = 3
# These are the defaults of Ultralytics: the score for computing mAP, and the overlap for predicting.
_MIN_SCORE, _MAX_IOU = 0.001, 0.7
_MAX_IOU_IN_V5 = 0.45
_MAX_CANDIDATES = 1000
_ROUNDING = 0.02  # A dequantised score can lie slightly outside 0..1.


@dataclass
class Yolo(Decoder):
    """Each candidate is (x, y, width, height), then an objectness in YOLOv5, and then a score for each class."""

    output: str
    is_transposed: bool  # Whether the candidates lie along the last axis.
    has_objectness: bool
    input_size: tuple[int, ...]
    class_count: int

    task = DETECTION
    min_reported_score = CONFIDENT_SCORE

    @classmethod
    def recognise(cls, model: ModelOutputs) -> Self | None:
        outputs = [each for each in model.outputs if each.value.ndim == 3]
        if len(outputs) != 1 or not model.input_size or model.metadata.task not in (None, "detect"):
            return None
        output, grids = outputs[0], [_grid_cells(model.input_size, strides) for strides in _STRIDES]
        rows, columns = output.value.shape[1:]
        counts = {*grids, *(_ANCHORS_IN_V5 * cells for cells in grids)}
        is_transposed = columns in counts or (rows not in counts and columns > rows)
        candidates = output.value[0].T if is_transposed else output.value[0]
        has_objectness = len(candidates) not in grids and (len(candidates) in counts or not is_transposed)
        scores = candidates[:, 4:]
        class_count = scores.shape[1] - has_objectness
        if class_count < 1 or output.activation is Activation.SOFTMAX or candidates.dtype.kind != "f":
            return None
        if scores.min() < -_ROUNDING or scores.max() > 1 + _ROUNDING or candidates[:, 2:4].min() < -_ROUNDING:
            return None
        # Off the usual grids, the tensor may be a list after suppression, whose last column is the class number.
        if len(candidates) not in counts and (output.activation is not Activation.OTHER or class_count == 1):
            return None
        if model.metadata.class_names and len(model.metadata.class_names) != class_count:
            return None
        return cls(output.name, is_transposed, has_objectness, model.input_size, class_count)

    def decode(self, outputs: Mapping[str, Array]) -> Answer:
        candidates = outputs[self.output][0].T if self.is_transposed else outputs[self.output][0]
        class_scores = candidates[:, -self.class_count :]
        scores = class_scores.max(axis=1) * (candidates[:, 4] if self.has_objectness else 1)
        best = np.argsort(-scores, kind="stable")[:_MAX_CANDIDATES]
        best = best[scores[best] >= _MIN_SCORE]
        centres, sizes = candidates[best][:, [1, 0]], candidates[best][:, [3, 2]]
        boxes = np.hstack([centres - sizes / 2, centres + sizes / 2])
        if candidates[:, :2].max() > MAX_RELATIVE_COORDINATE:
            boxes = boxes / (self.input_size * 2)
        labels = class_scores[best].argmax(axis=1)
        kept = _suppress(boxes, labels, _MAX_IOU_IN_V5 if self.has_objectness else _MAX_IOU)
        return Answer.ranked(labels[kept], scores[best][kept], boxes[kept], MAX_DETECTIONS)


def _grid_cells(size: tuple[int, ...], strides: tuple[int, ...]) -> int:
    return sum(math.ceil(size[0] / stride) * math.ceil(size[1] / stride) for stride in strides)


def _suppress(boxes: Array, labels: Array, max_iou: float) -> Array:
    """Return a flag for each box, best first, that says whether it survives non-max suppression."""
    duplicates = (box_iou(boxes, boxes) > max_iou) & (labels[:, None] == labels)
    kept = np.ones(len(boxes), bool)
    for index in range(len(boxes)):
        if kept[index]:
            kept[index + 1 :] &= ~duplicates[index, index + 1 :]
    return kept
