"""Masks, kept as a stack of count × height × width whatever layout the graph wants."""

import os
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from tfexplore.augment.images import open_image
from tfexplore.errors import TfExploreError
from tfexplore.files import read_source
from tfexplore.graph.tensors import Array
from tfexplore.wording import shape_text


def load_masks(masks: Any, size: tuple[int, ...]) -> Array:
    if isinstance(masks, str | os.PathLike | bytes):
        masks = open_image(read_source(masks))
    if isinstance(masks, Image.Image):
        masks = ImageOps.exif_transpose(masks)  # a palette's indices are the class numbers
    stack = np.asarray(masks)
    if stack.dtype.kind in "buif":
        if stack.shape == size:
            return stack[None]
        if stack.shape[1:] == size:
            return stack
        if stack.ndim == 3 and stack.shape[:2] == size:
            return np.moveaxis(stack, 2, 0)
    raise TfExploreError(
        f"The masks have shape {shape_text(stack.shape)}, but the image is {shape_text(size)}. Give one mask of "
        "the image's size, or a stack of them."
    )
