"""Measures whether two images are aligned, by sending a random texture through the pipeline."""

from functools import lru_cache

import numpy as np
import scipy
from PIL import Image

from tfexplore.graph.tensors import Array
from tfexplore.samples.box_formats import Size
from tfexplore.samples.images import resized

_CELL_SIDES = (4, 12, 36)  # in pixels; some of this detail survives both a small crop and a strong reduction
_COMPARED_SIDE = 96
# Aligned images correlate at over 0.9 unless noise or erasing was applied to one. Unrelated ones stay below 0.4.
_MIN_CORRELATION = 0.55
_MIN_MISSES, _MIN_MISS_SHARE = 2, 0.15


@lru_cache(maxsize=8)
def texture(size: Size) -> Array:
    """Return a grey RGB image whose parts are all different."""
    random, total = np.random.default_rng(0), np.zeros((*size, 1))
    for side in (side for side in _CELL_SIDES if side == _CELL_SIDES[0] or 6 * side <= min(size)):
        cells = random.normal(size=(size[0] // side + 2, size[1] // side + 2, 1)).astype(np.float32)
        total += resized(cells, (size[0], size[1]), Image.Resampling.BICUBIC)
    return np.repeat((128 + 30 * total / total.std()).clip(0, 255).astype(np.uint8), 3, axis=2)


def are_aligned(one: Array | None, other: Array | None) -> bool | None:
    """Compare two channels-last images of any scale. Return None if either is missing or has no detail."""
    if one is None or other is None or min(*one.shape[:2], *other.shape[:2]) < 2 * _CELL_SIDES[0]:
        return None
    height, width = np.minimum(np.minimum(one.shape[:2], other.shape[:2]), _COMPARED_SIDE).tolist()
    details = [_detail(image, (height, width)) for image in (one, other)]
    if not all(each.std() > 0 for each in details):
        return None
    # Ranks are compared, so that the edge of an erased patch or of a filled corner does not dominate.
    return bool(abs(scipy.stats.spearmanr(*details).statistic) >= _MIN_CORRELATION)


def is_often_misaligned(outcomes: list[bool]) -> bool:
    return outcomes.count(False) >= max(_MIN_MISSES, _MIN_MISS_SHARE * len(outcomes))


def _detail(image: Array, size: tuple[int, int]) -> Array:
    grey = np.nan_to_num(image[..., :3].astype(np.float32)).mean(axis=2, keepdims=True)
    small = resized(grey, size, Image.Resampling.BILINEAR)[..., 0]
    blur = scipy.ndimage.gaussian_filter
    return np.asarray((blur(small, 1) - blur(small, min(size) / 6)).ravel())
