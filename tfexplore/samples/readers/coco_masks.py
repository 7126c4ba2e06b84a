"""COCO's masks: polygons, and run lengths as numbers or as text."""

import re
import warnings
from typing import Any

import numpy as np
from PIL import Image
from pycocotools import mask as coco_mask

from tfexplore import limits
from tfexplore.errors import TfExploreError
from tfexplore.graph.tensors import Array
from tfexplore.samples.images import resized


def decoded_masks(segmentations: list[Any], declared: tuple[float, float], size: tuple[int, int]) -> Array:
    """A stack of masks of `size`, from shapes that were drawn on an image of the `declared` size."""
    drawn_on = (int(declared[0]), int(declared[1])) if all(declared) else size
    try:
        if drawn_on[0] * drawn_on[1] > limits.IMAGE_PIXELS:
            raise ValueError("its image is too large")
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # of pycocotools, on NumPy 2
            masks = np.dstack([_decoded(each, drawn_on) for each in segmentations])
    except (TypeError, ValueError, KeyError, OverflowError) as error:
        raise TfExploreError(
            f"A segmentation is no polygon or run length of this image ({error}). Export it again."
        ) from None
    return np.moveaxis(masks if drawn_on == size else resized(masks, size, Image.Resampling.NEAREST), 2, 0)


def _decoded(segmentation: Any, size: tuple[int, int]) -> Array:
    """pycocotools is C that trusts its input, so sizes are checked first."""
    if isinstance(segmentation, list):
        corners = [np.reshape(polygon, (-1, 2)).astype(float) for polygon in segmentation]
        polygons = [
            np.nan_to_num(each).clip(-max(size), 2 * max(size)).ravel().tolist() for each in corners if len(each) >= 3
        ]
        if not polygons:
            return np.zeros(size, np.uint8)
        return np.asarray(coco_mask.decode(coco_mask.merge(coco_mask.frPyObjects(polygons, *size))))
    counts = segmentation["counts"]
    if tuple(segmentation["size"]) != size:
        raise ValueError("its size is another")
    if isinstance(counts, str) and re.fullmatch(r"([P-o]{0,6}[0-O])+", counts):
        mask = np.asarray(coco_mask.decode(packed := {"size": size, "counts": counts}))
        if mask.sum() != coco_mask.area(packed):  # runs that end early leave the rest as memory happened to be
            raise ValueError("its runs do not add up")
        return mask
    if sum(counts) != size[0] * size[1] or min(counts) < 0:
        raise ValueError("its runs do not add up")
    return np.asarray(coco_mask.decode(coco_mask.frPyObjects(segmentation, *size)))
