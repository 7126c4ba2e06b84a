"""Scales a huge photograph down for viewing. Every step keeps a copy of it in floats, in two processes."""

import numpy as np
from PIL import Image

from tfexplore import limits
from tfexplore.samples.images import resized
from tfexplore.samples.sample import Sample
from tfexplore.utils.formatting import shape_text


def viewable(sample: Sample) -> Sample:
    """Loaded, and within the limit."""
    sample = sample.loaded()
    height, width = sample.image.shape[:2]
    if (scale := (limits.VIEWED_PIXELS / (height * width)) ** 0.5) >= 1:
        return sample
    size = (max(1, int(height * scale)), max(1, int(width * scale)))
    masks = sample.masks
    if masks is not None:
        masks = np.moveaxis(resized(np.moveaxis(masks, 0, 2), size, Image.Resampling.NEAREST), 2, 0).astype(masks.dtype)
    remark = (
        f"To save memory, this photograph was scaled from {shape_text((height, width))} to {shape_text(size)}, so a "
        "crop of a fixed size keeps more of it than in training. To see it whole, raise tfexplore.limits.VIEWED_PIXELS."
    )
    image = resized(sample.image, size, Image.Resampling.BILINEAR)
    return sample.altered(image=image, masks=masks, encoded=None, remarks=(*sample.remarks, remark))
