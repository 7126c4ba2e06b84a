"""Test pictures with a bright patch in them, and finding where that patch has gone."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy.ndimage import uniform_filter

from tfexplore.graph.tensors import Array
from tfexplore.samples.box_formats import Size
from tfexplore.samples.sample import Sample

# As (ymin, xmin, ymax, xmax). No flip or turn takes one onto itself, and none is near a border.
PLACES = [(0.27, 0.20, 0.45, 0.43), (0.55, 0.55, 0.79, 0.70), (0.21, 0.56, 0.37, 0.80), (0.54, 0.25, 0.73, 0.39)]
MOST_REFLECTIONS = 9  # an object, and its images in four reflected borders and their corners
_BRIGHTER_BY = np.array([115, 100, 75], np.uint8)
_SEARCHED_PIXELS = 200  # a side; larger results are thinned out
_LEAST_OVERLAP = 0.25  # each turn of a box makes it larger than its object
_SMOOTHED_PIXELS = 5  # a side; enough to see through the strongest noise that libraries add by default
_LEAST_FILL = 0.4  # of its bounds; a marker that is turned by 45° fills a little more

_Bounds: TypeAlias = tuple[int, int, int, int]


class Patches(NamedTuple):
    """Where the marker is in a picture. Reflected borders repeat it, and a crop can lose it."""

    boxes: Array
    size: Size  # of the picture
    pixel: Array  # the height and width of one that was searched, in 0..1


class Match(NamedTuple):
    overlap: float
    follows: bool


@lru_cache(maxsize=16)
def marker_sample(size: Size, place: int, mask_class: float = 1, is_blank: bool = False) -> Sample:
    """The patch with its box and its mask. A blank one has the same box, so that a crop falls alike."""
    # The ground is mottled, so that the patch changes the picture's mean and contrast only a little.
    cells = np.random.default_rng(0).integers(90, 131, (24, 24, 1), np.uint8)
    rows, columns = (np.arange(length) * 24 // length for length in size)
    image = np.repeat(cells[rows][:, columns], 3, axis=2)
    top, left, bottom, right = corners = np.rint(np.multiply(PLACES[place], size * 2)).astype(int)
    mask = np.zeros((1, *size), np.float32)
    if not is_blank:
        image[top:bottom, left:right] += _BRIGHTER_BY
        # A hole with slanting edges meets a resize's grid at every phase, so that interpolation always shows.
        down, across = (np.abs(np.linspace(-1, 1, length)) for length in (bottom - top, right - left))
        mask[0, top:bottom, left:right] = np.where(down[:, None] + across > 0.5, mask_class, 0)
    return Sample(image, [corners / (size * 2)], masks=mask, name="test picture")


def find_patches(marked: Array, blank: Array | None) -> Patches:
    """By what differs from the same run on a blank picture; without one, by what is brightest. Channels are last."""
    stride = max(marked.shape[:2]) // _SEARCHED_PIXELS + 1
    pixel = stride / np.maximum(marked.shape[:2], 1)
    values = np.nan_to_num(marked[::stride, ::stride].astype(np.float32))
    if not values.size:
        return Patches(np.zeros((0, 4)), marked.shape[:2], pixel)
    if blank is not None and blank.shape == marked.shape:
        change = values - np.nan_to_num(blank[::stride, ::stride].astype(np.float32))
        bounds = _standing_out(np.abs(change).max(axis=2), least=0.1 * values.std())
    else:
        bounds = _bright_and_solid(values)
    return Patches(np.minimum(np.reshape(bounds, (-1, 4)) * np.tile(pixel, 2), 1), marked.shape[:2], pixel)


def _bright_and_solid(values: Array) -> list[_Bounds]:
    """Nothing if the brightest parts are scattered, as after equalising: they are then not the marker."""
    grey = uniform_filter(values, (_SMOOTHED_PIXELS, _SMOOTHED_PIXELS, 1)).max(axis=2)
    lit = grey[grey > grey.min()]  # the darkest may be what fills the corners of a turned picture
    ground = np.median(lit) if lit.size > grey.size / 3 else grey.min()
    bounds = _standing_out(grey - ground, least=0.35 * abs(ground), least_fill=_LEAST_FILL)
    return bounds if len(bounds) <= MOST_REFLECTIONS else []


def _standing_out(strength: Array, least: float, least_fill: float = 0) -> list[_Bounds]:
    if strength.max() <= least:
        return []
    found = strength > 0.45 * strength.max()
    bounds = list(_islands(found, 0, 0))
    return bounds if found.sum() >= least_fill * _areas(np.array(bounds)).sum() else []


def _islands(found: Array, top: int, left: int) -> Iterator[_Bounds]:
    """The bounds of the parts that empty rows and columns set apart."""
    row_runs, column_runs = _runs(found.any(axis=1)), _runs(found.any(axis=0))
    if len(row_runs) == len(column_runs) == 1:
        yield top + row_runs[0][0], left + column_runs[0][0], top + row_runs[0][1], left + column_runs[0][1]
        return
    for (start, end), (first, last) in product(row_runs, column_runs):
        if (part := found[start:end, first:last]).any():
            yield from _islands(part, top + start, left + first)


def _runs(flags: Any) -> list[tuple[int, int]]:
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def match(boxes: Array, patches: Patches, may_be_hidden: bool) -> Match | None:
    """How well the best of the boxes holds a patch; None if there is no box or no patch to judge by."""
    if not len(boxes) or not len(patches.boxes):
        return None
    ours, theirs = np.nan_to_num(boxes).clip(0, 1)[:, None], patches.boxes[None]
    shared = (
        (np.minimum(ours[..., 2:], theirs[..., 2:]) - np.maximum(ours[..., :2], theirs[..., :2])).clip(0).prod(axis=2)
    )
    overlaps = shared / (_areas(ours) + _areas(theirs) - shared)
    row, column = np.unravel_index(overlaps.argmax(), overlaps.shape)
    box, patch, overlap = ours[row, 0], theirs[0, column], float(overlaps.max())
    slack = 1.5 * patches.pixel + 0.1 * (patch[2:] - patch[:2])
    holds_it = bool((box[:2] <= patch[:2] + slack).all() and (box[2:] >= patch[2:] - slack).all())
    is_cut = may_be_hidden or patch.min() == 0 or patch.max() == 1
    return Match(overlap, holds_it and (overlap >= _LEAST_OVERLAP or is_cut))


def _areas(boxes: Array) -> Array:
    return np.asarray((boxes[..., 2:] - boxes[..., :2]).clip(0).prod(axis=-1))
