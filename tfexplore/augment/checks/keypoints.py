"""The rule about left and right keypoints."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from tfexplore.augment.checks.evidence import RunEvidence
from tfexplore.augment.step_kinds import Change, StepKind
from tfexplore.augment.trace import Step
from tfexplore.findings import Finding
from tfexplore.graph.tensors import Array

_MIN_DISTANCE = 0.005  # of the image; if left and right points are closer than this, a swap cannot be seen
_CLEARLY_CLOSER = 0.5  # The result must be this much closer to the unswapped points than to the swapped ones.


def keypoints_not_swapped(steps: list[Step], flip_indices: tuple[int, ...]) -> Iterator[Finding[RunEvidence]]:
    """Detect a flip that mirrors the keypoints, but leaves each left point in the row of a left point."""
    for before, step in pairwise(steps if flip_indices else ()):
        if step.kind.change is not Change.FLIP or before.keypoints is None or step.keypoints is None:
            continue
        if before.keypoints.shape != step.keypoints.shape or len(step.keypoints) % len(flip_indices):
            continue
        mirrored, axis = before.keypoints.copy(), int(step.kind is StepKind.FLIP_LEFT_RIGHT)
        mirrored[:, axis] = 1 - mirrored[:, axis]
        swapped = mirrored.reshape(-1, len(flip_indices), 2)[:, flip_indices].reshape(-1, 2)
        to_swapped = _distance(step.keypoints, swapped)
        if to_swapped > _MIN_DISTANCE and _distance(step.keypoints, mirrored) < _CLEARLY_CLOSER * to_swapped:
            yield Finding(
                "keypoints-not-swapped",
                f"'{step.title}' mirrors the keypoints, but does not swap the left and right ones. The label of a left "
                "point then marks what looks like a right one.",
                f"Reorder each object's keypoints whenever the image is flipped, with tf.gather and the indices "
                f"{list(flip_indices)}.",
                RunEvidence(),
                (step.node,),
            )


def _distance(points: Array, others: Array) -> float:
    distances = np.abs(points - others).max(axis=1)
    return float(distances[np.isfinite(distances)].max(initial=0))
