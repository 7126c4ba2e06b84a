"""A prediction or a true label, in one form for every task."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from tfexplore.graph.tensors import Array

UNKNOWN_CLASS = -1  # The class of a true label that the model does not have. Metrics ignore it.


class PackedMask(NamedTuple):
    """A map of positions in `Answer.labels`. It is compressed, so that thousands of masks take little memory."""

    data: bytes
    size: tuple[int, ...]

    @classmethod
    def of(cls, positions: Array) -> "PackedMask":
        return cls(zlib.compress(positions.astype(np.uint16).tobytes(), 1), positions.shape)

    def unpack(self, size: tuple[int, ...] | None = None) -> Array:
        """Return the map, optionally resized with nearest-neighbour sampling."""
        positions = np.frombuffer(zlib.decompress(self.data), np.uint16).reshape(self.size)
        axes = zip(self.size, size or self.size, strict=True)
        rows, columns = (((np.arange(new) + 0.5) * old / new).astype(int) for old, new in axes)
        return positions.take(rows, axis=0).take(columns, axis=1)


@dataclass(frozen=True)
class Answer:
    """The classes, objects or regions in one image, in descending order of their scores.

    The score of a region is its share of the pixels. A true label has a score of 1.
    """

    labels: Array
    scores: Array
    boxes: Array | None = None  # Rows of (ymin, xmin, ymax, xmax) in 0..1.
    mask: PackedMask | None = None

    @classmethod
    def ranked(cls, labels: Array, scores: Array, boxes: Array | None = None, most: int | None = None) -> "Answer":
        order = np.argsort(-scores, kind="stable")[:most]
        boxes = None if boxes is None else _valid_boxes(boxes[order])
        return cls(labels[order].astype(int), scores[order].astype(float), boxes)

    @classmethod
    def of_class_map(cls, classes: Array) -> "Answer":
        labels, positions, counts = np.unique(classes, return_inverse=True, return_counts=True)
        order = np.argsort(-counts, kind="stable")
        mask = PackedMask.of(np.argsort(order)[positions].reshape(classes.shape))
        return cls(labels[order], counts[order] / classes.size, mask=mask)

    def class_map(self, size: tuple[int, ...] | None = None) -> Array:
        assert self.mask
        return np.asarray(self.labels[self.mask.unpack(size)])

    def above(self, threshold: float) -> "Answer":
        """Return only the objects whose score reaches the threshold. An answer without boxes is unchanged."""
        kept = self.scores >= threshold
        return self if self.boxes is None else Answer(self.labels[kept], self.scores[kept], self.boxes[kept])

    def relabelled(self, classes: Mapping[Any, int]) -> "Answer":
        return replace(
            self, labels=np.array([classes.get(label, UNKNOWN_CLASS) for label in self.labels.tolist()], int)
        )


def _valid_boxes(boxes: Array) -> Array:
    corners = np.nan_to_num(boxes.astype(np.float32)).clip(0, 1).reshape(-1, 2, 2)
    return np.sort(corners, axis=1).reshape(-1, 4)
