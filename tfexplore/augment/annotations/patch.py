"""Creates test images that contain a bright patch, and locates that patch in the result of a step."""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np
import scipy  # SciPy imports its submodules on first use.

from tfexplore.graph.tensors import Array
from tfexplore.samples.box_formats import Size

# Each place is (ymin, xmin, ymax, xmax). No flip or rotation maps one onto itself, and none is near a border.
PLACES = [(0.27, 0.20, 0.45, 0.43), (0.55, 0.55, 0.79, 0.70), (0.21, 0.56, 0.37, 0.80), (0.54, 0.25, 0.73, 0.39)]
MAX_REFLECTIONS = 9  # With reflected borders, an object can also appear on four sides and in four corners.
_PATCH_BRIGHTNESS = np.array([115, 100, 75], np.uint8)  # added to the background
_MAX_SEARCHED_SIDE = 200  # Larger images are subsampled, for speed.
_SMOOTHING_SIDE = 5  # This is enough to remove the strongest noise that libraries add by default.

# Thresholds for finding the patch.
_MIN_CHANGE = 0.1  # of the image's standard deviation; a smaller change can come from a contrast step
_MIN_BRIGHTER = 0.35  # of the background level, whose own texture varies by about half as much
_EDGE_LEVEL = 0.45  # of the peak; the edge of a blurred patch is at about half of its height
_MIN_FILL = 0.4  # of the bounding box; a patch that is rotated by 45° fills a little more
_MIN_BACKGROUND_SHARE = 1 / 3  # If fewer pixels are above the darkest value, then that value is the background.

# Thresholds for deciding whether an annotation is on the patch.
_MIN_IOU = 0.25  # This is low because each rotation makes a box larger than its object.
_SLACK_PIXELS = 1.5  # Rounding and interpolation move the patch's edges slightly.
# These are shares of the patch's size. Libraries only approximate the effect of a warp, and may add jitter on purpose.
EXACT_SLACK, APPROXIMATE_SLACK = 0.03, 0.1

_Bounds: TypeAlias = tuple[int, int, int, int]


class Patch(NamedTuple):
    """The test patch of one image. A blank image omits the patch, and serves as a reference."""

    size: Size  # of the image
    place: int  # an index into PLACES
    is_blank: bool = False

    @property
    def corners(self) -> Array:
        """The top, left, bottom and right edges, in pixels."""
        return np.asarray(np.rint(np.multiply(PLACES[self.place], self.size * 2)), int)


@dataclass(frozen=True)
class Regions:
    """The regions where the patch appears in an image. Reflected borders can repeat it, and a crop can remove it."""

    boxes: Array
    size: Size  # of the image
    pixel: Array  # the height and width of one pixel, in 0..1, at the lowest resolution that the image has had
    slack_share: float = field(default=APPROXIMATE_SLACK, kw_only=True)

    def slack(self, region: Array) -> Array:
        """Return how far a correct annotation may be from a region, vertically and horizontally."""
        return np.asarray(_SLACK_PIXELS * self.pixel + self.slack_share * (region[2:] - region[:2]))


class Match(NamedTuple):
    iou: float
    is_aligned: bool


@lru_cache(maxsize=16)
def patch_image(patch: Patch) -> Array:
    # The background has texture, so that the patch changes the image's mean and contrast only a little.
    cells = np.random.default_rng(0).integers(90, 131, (24, 24, 1), np.uint8)
    rows, columns = (np.arange(length) * 24 // length for length in patch.size)
    image = np.repeat(cells[rows][:, columns], 3, axis=2)
    if not patch.is_blank:
        top, left, bottom, right = patch.corners
        image[top:bottom, left:right] += _PATCH_BRIGHTNESS
    return image


def find_patch(image: Array, blank: Array | None) -> Regions:
    """Return the regions where a channels-last image differs from the `blank` run, or else its brightest regions."""
    stride = max(image.shape[:2]) // _MAX_SEARCHED_SIDE + 1
    pixel = stride / np.maximum(image.shape[:2], 1)
    values = np.nan_to_num(image[::stride, ::stride].astype(np.float32))
    if not values.size:
        bounds = []
    elif blank is not None and blank.shape == image.shape:
        change = values - np.nan_to_num(blank[::stride, ::stride].astype(np.float32))
        bounds = _strong_regions(np.abs(change).max(axis=2), min_peak=_MIN_CHANGE * values.std())
    else:
        bounds = _bright_regions(values)
    return Regions(np.minimum(np.reshape(bounds, (-1, 4)) * np.tile(pixel, 2), 1), image.shape[:2], pixel)


def _bright_regions(values: Array) -> list[_Bounds]:
    """Return the brightest regions, or none if they are too scattered to be the patch, as after equalisation."""
    grey = scipy.ndimage.uniform_filter(values, (_SMOOTHING_SIDE, _SMOOTHING_SIDE, 1)).max(axis=2)
    content = grey[grey > grey.min()]  # The darkest value may only fill the corners of a rotated image.
    background = np.median(content) if content.size > _MIN_BACKGROUND_SHARE * grey.size else grey.min()
    bounds = _strong_regions(grey - background, min_peak=_MIN_BRIGHTER * abs(background), min_fill=_MIN_FILL)
    return bounds if len(bounds) <= MAX_REFLECTIONS else []


def _strong_regions(strength: Array, min_peak: float, min_fill: float = 0) -> list[_Bounds]:
    if strength.max() <= min_peak:
        return []
    is_strong = strength > _EDGE_LEVEL * strength.max()
    components, _ = scipy.ndimage.label(is_strong, structure=np.ones((3, 3)))
    bounds = [(y.start, x.start, y.stop, x.stop) for y, x in scipy.ndimage.find_objects(components)]
    return bounds if is_strong.sum() >= min_fill * _areas(np.array(bounds)).sum() else []


def match(boxes: Array, regions: Regions, may_be_hidden: bool) -> Match | None:
    """Compare the box and the region that overlap most. Return None if there is no box or no region."""
    if not len(boxes) or not len(regions.boxes):
        return None
    ours, theirs = np.nan_to_num(boxes).clip(0, 1)[:, None], regions.boxes[None]
    sides = np.minimum(ours[..., 2:], theirs[..., 2:]) - np.maximum(ours[..., :2], theirs[..., :2])
    shared = sides.clip(0).prod(axis=2)
    ious = shared / (_areas(ours) + _areas(theirs) - shared)
    row, column = np.unravel_index(ious.argmax(), ious.shape)
    box, region, iou = ours[row, 0], theirs[0, column], float(ious.max())
    slack = regions.slack(region)
    contains_region = bool((box[:2] <= region[:2] + slack).all() and (box[2:] >= region[2:] - slack).all())
    may_be_partial = may_be_hidden or touches_border(region)
    if may_be_partial and (ours[..., :2] == ours[..., 2:]).any(axis=2).all():
        return None  # The box of a partly visible object may have been dropped, which leaves only padding.
    return Match(iou, contains_region and (iou >= _MIN_IOU or may_be_partial))


def touches_border(region: Array) -> bool:
    return bool(region.min() == 0 or region.max() == 1)


def _areas(boxes: Array) -> Array:
    return np.asarray((boxes[..., 2:] - boxes[..., :2]).clip(0).prod(axis=-1))
