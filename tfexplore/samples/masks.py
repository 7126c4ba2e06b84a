"""Loads masks as a stack of count × height × width, whatever layout the graph uses."""

import os
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from tfexplore.errors import TfExploreError
from tfexplore.files import read_source
from tfexplore.graph.tensors import Array
from tfexplore.samples.images import open_image
from tfexplore.utils.formatting import shape_text


def mask_pixels(mask: Any) -> Array:
    if isinstance(mask, str | os.PathLike | bytes):
        mask = open_image(read_source(mask))
    # The mask is not converted to RGB, because the palette indices are the class numbers.
    return np.asarray(ImageOps.exif_transpose(mask) if isinstance(mask, Image.Image) else mask)


def load_masks(masks: Any, size: tuple[int, ...]) -> Array:
    """Return one mask or several as a stack, and check that they have the image's (height, width)."""
    try:
        stack = mask_pixels(masks)
    except ValueError:
        raise TfExploreError("The masks differ in size. Each must have the height and width of the image.") from None
    if stack.dtype.kind in "buif":
        if stack.shape == size:
            return stack[None]
        if stack.shape[1:] == size:
            return stack
        if stack.ndim == 3 and stack.shape[:2] == size:
            return np.moveaxis(stack, 2, 0)
    raise TfExploreError(
        f"The masks have shape {shape_text(stack.shape)}, but the image is {shape_text(size)}. Pass one mask of "
        "the image's size, or a stack of such masks."
    )
