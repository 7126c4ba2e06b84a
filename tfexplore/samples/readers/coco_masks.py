"""Decodes COCO masks, which are polygons, or run lengths stored as numbers or as text."""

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


def decode_masks(segmentations: list[Any], declared: tuple[float, float], size: tuple[int, int]) -> Array:
    """Return a stack of masks of `size`, from segmentations that were drawn on an image of the `declared` size."""
    drawn_on = (int(declared[0]), int(declared[1])) if all(declared) else size
    try:
        if drawn_on[0] * drawn_on[1] > limits.IMAGE_PIXELS:
            raise ValueError("the image is too large")
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # from pycocotools on NumPy 2
            masks = np.dstack([_decode_mask(each, drawn_on) for each in segmentations])
    except (TypeError, ValueError, KeyError, OverflowError) as error:
        raise TfExploreError(
            f"A segmentation is not a valid polygon or run-length mask ({error}). Export the annotations again."
        ) from None
    return np.moveaxis(masks if drawn_on == size else resized(masks, size, Image.Resampling.NEAREST), 2, 0)


def _decode_mask(segmentation: Any, size: tuple[int, int]) -> Array:
    """Decode one mask. The input is checked first, because the C code in pycocotools does not check it."""
    if isinstance(segmentation, list):
        corners = [np.reshape(polygon, (-1, 2)).astype(float) for polygon in segmentation]
        clipped = [np.nan_to_num(each).clip(-max(size), 2 * max(size)) for each in corners]
        polygons = [each.ravel().tolist() for each in clipped if len(each) >= 3]
        if not polygons:
            return np.zeros(size, np.uint8)
        return np.asarray(coco_mask.decode(coco_mask.merge(coco_mask.frPyObjects(polygons, *size))))
    counts = segmentation["counts"]
    if tuple(segmentation["size"]) != size:
        raise ValueError("its size differs from the image's")
    if isinstance(counts, str) and re.fullmatch(r"([P-o]{0,6}[0-O])+", counts):
        mask = np.asarray(coco_mask.decode(packed := {"size": size, "counts": counts}))
        if mask.sum() != coco_mask.area(packed):  # Runs that end early leave the rest of the mask uninitialised.
            raise ValueError("its run lengths do not add up to its size")
        return mask
    if sum(counts) != size[0] * size[1] or min(counts) < 0:
        raise ValueError("its run lengths do not add up to its size")
    return np.asarray(coco_mask.decode(coco_mask.frPyObjects(segmentation, *size)))
