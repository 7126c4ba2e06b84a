"""Scales a very large image down for viewing, because each step keeps a float copy of it in two processes."""

from PIL import Image

from tfexplore import limits
from tfexplore.augment.annotations import FIELD_TYPES
from tfexplore.samples.images import resized
from tfexplore.samples.sample import Sample
from tfexplore.utils.formatting import shape_text


def viewable(sample: Sample) -> Sample:
    """Return the loaded sample, scaled down if it exceeds the pixel limit."""
    sample = sample.loaded()
    height, width = sample.image.shape[:2]
    if (scale := (limits.VIEWED_PIXELS / (height * width)) ** 0.5) >= 1:
        return sample
    size = (max(1, int(height * scale)), max(1, int(width * scale)))
    present = [each for each in FIELD_TYPES if getattr(sample, each.name) is not None]
    annotations = {each.name: each.resized(getattr(sample, each.name), size) for each in present}
    remark = (
        f"To save memory, this image was scaled from {shape_text((height, width))} to {shape_text(size)}. A crop of a "
        "fixed size therefore keeps more of it than in training. To use its full size, raise "
        "tfexplore.limits.VIEWED_PIXELS."
    )
    image = resized(sample.image, size, Image.Resampling.BILINEAR)
    return sample.altered(image=image, encoded=None, remarks=(*sample.remarks, remark), **annotations)
