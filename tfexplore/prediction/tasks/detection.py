"""Object detection: a box, a class and a score for each object."""

import io
from collections import Counter
from collections.abc import Sequence
from contextlib import redirect_stdout
from functools import cache
from typing import Any

import numpy as np
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from tfexplore.graph.tensors import Array
from tfexplore.prediction.answer import UNKNOWN_CLASS, Answer
from tfexplore.prediction.measures import Measure, Statistic
from tfexplore.prediction.tasks.task import Confusions, Pairs, Task
from tfexplore.samples.sample import Sample

CONFIDENT_SCORE = 0.25  # This is the default threshold of Ultralytics. mAP uses every score.
MAX_DETECTIONS = 100  # COCO's mAP counts this many for each image.
_SCORE_MARGIN = 0.05
_MIN_IOU = 0.5  # This is the threshold of Pascal VOC, and of mAP@0.5.


class Detection(Task):
    name = "detection"
    confusion_unit = "objects"
    accuracy_name = "mean F1 score per image"

    def truth(self, sample: Sample) -> Answer | None:
        if sample.boxes is None:
            return None
        labels = np.zeros(len(sample.boxes), int) if sample.labels is None else sample.labels
        return Answer(labels, np.ones(len(labels)), sample.boxes)

    def score(self, prediction: Answer, truth: Answer) -> float:
        """Return the F1 score of the confident detections."""
        counts = self.confusions(prediction.above(CONFIDENT_SCORE), truth)
        right = sum(count for (true, predicted), count in counts.items() if true == predicted)
        objects = sum(count * (2 - pair.count(None)) for pair, count in counts.items())
        return 2 * right / objects if objects else 1.0

    def agreement(self, first: Answer, second: Answer) -> float:
        """Match by overlap, since a small error reorders boxes. A match may score slightly below the threshold."""
        matched = []
        for own, other in ((first, second), (second, first)):
            own, other = own.above(CONFIDENT_SCORE), other.above(CONFIDENT_SCORE - _SCORE_MARGIN)
            is_match = (box_iou(own.boxes, other.boxes) >= _MIN_IOU) & (own.labels[:, None] == other.labels)
            matched += is_match.any(axis=1).tolist()
        return float(np.mean(matched)) if matched else 1.0

    def measures(self, pairs: Pairs) -> dict[str, Measure]:
        precisions = cache(_CocoEvaluation(pairs).precisions)
        return {
            "map50": Statistic(lambda included: float(precisions(included.tobytes())[0]), len(pairs)),
            "map": Statistic(lambda included: float(precisions(included.tobytes()).mean()), len(pairs)),
        }

    def confusions(self, prediction: Answer, truth: Answer) -> Confusions:
        """Match each detection, best first, to a free true box that it overlaps. A box of its class is preferred."""
        overlaps = box_iou(prediction.boxes, truth.boxes)
        free, counts = np.ones(len(truth.labels), bool), Counter[tuple[int | None, int | None]]()
        for label, overlap in zip(prediction.labels.tolist(), overlaps, strict=True):
            preference = np.where(free & (overlap >= _MIN_IOU), overlap + (truth.labels == label), 0)
            if preference.any():
                free[preference.argmax()] = False
            counts[int(truth.labels[preference.argmax()]) if preference.any() else None, label] += 1
        counts.update((label, None) for label in truth.labels[free].tolist())
        return Counter({pair: count for pair, count in counts.items() if pair[0] != UNKNOWN_CLASS})

    def uniformity_warning(self, predictions: Sequence[Answer]) -> str | None:
        if any(len(each.above(CONFIDENT_SCORE).labels) for each in predictions):
            return None
        return f"No object was detected with a score of {CONFIDENT_SCORE} or more."


def box_iou(first: Array | None, second: Array | None) -> Array:
    """Return the intersection over union of each box in `first` with each box in `second`."""
    assert first is not None
    assert second is not None
    overlaps = coco_mask.iou(_coco_boxes(first), _coco_boxes(second), np.zeros(len(second), np.uint8))
    return np.reshape(overlaps, (len(first), len(second)))


def _coco_boxes(boxes: Array) -> Array:
    """Return rows of (x, y, width, height). The image's size does not matter, because IoU is relative."""
    rows = np.hstack([boxes[:, [1, 0]], boxes[:, [3, 2]] - boxes[:, [1, 0]]])
    return np.ascontiguousarray(rows, float)  # pycocotools reads the memory directly, and assumes C order.


class _CocoEvaluation:
    """Matches the detections once, and then computes the average precision on any subset of the images."""

    def __init__(self, pairs: Pairs) -> None:
        predictions, truths = zip(*pairs, strict=True)
        classes = sorted({label for truth in truths for label in truth.labels.tolist()} - {UNKNOWN_CLASS})
        with redirect_stdout(io.StringIO()):
            self._coco = COCOeval(_as_coco(truths, classes), _as_coco(predictions, classes), "bbox")
            parameters = self._coco.params
            parameters.areaRng, parameters.areaRngLbl, parameters.maxDets = [[0, 1e10]], ["all"], [MAX_DETECTIONS]
            self._coco.evaluate()
        self._matches = self._coco.evalImgs

    def precisions(self, included: bytes) -> Array:
        """Return the mean average precision at each IoU threshold from 0.5 to 0.95. `included` has a byte per image."""
        self._coco.evalImgs = [each if each and included[each["image_id"]] else None for each in self._matches]
        if not any(self._coco.evalImgs):
            return np.full(1, np.nan)
        with redirect_stdout(io.StringIO()):
            self._coco.accumulate()
        precision = self._coco.eval["precision"]  # A class that has no true box has -1.
        return np.asarray(np.ma.masked_less(precision.reshape(len(precision), -1), 0).mean(axis=1).filled(np.nan))


def _as_coco(answers: Sequence[Answer], classes: list[int]) -> Any:
    annotations: list[dict[str, Any]] = []
    for image, answer in enumerate(answers):
        assert answer.boxes is not None
        for label, score, box in zip(answer.labels.tolist(), answer.scores, _coco_boxes(answer.boxes), strict=True):
            identity = {"id": len(annotations) + 1, "image_id": image, "category_id": label}
            annotations.append(identity | {"bbox": box.tolist(), "score": score, "area": 1, "iscrowd": 0})
    coco = COCO()
    images, categories = [{"id": image} for image in range(len(answers))], [{"id": label} for label in classes]
    coco.dataset = {"images": images, "categories": categories, "annotations": annotations}
    coco.createIndex()
    return coco


DETECTION = Detection()
