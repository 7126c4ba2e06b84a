"""Each rule returns the size of one difference between training and serving in grey levels, or None.

The size is the mean change that this difference alone causes, so that one mistake cannot hide another.
"""

from collections.abc import Callable, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np
from PIL import Image

from tfexplore.augment.skew.description import MAX_FRAMING_ERROR, Smoothing, crops, pads, smoothing
from tfexplore.augment.skew.response import GREY, Response
from tfexplore.graph.tensors import Array
from tfexplore.samples.images import resized

_MIN_GREY_LEVELS = 2  # A smaller difference can come from rounding, or from dividing by 128 instead of 127.5.
_STANDARD_NOISE = 64  # Noise is scaled to this deviation in grey levels, which is about that of the test pattern.
_SIMULATIONS = {Smoothing.NEAREST: Image.Resampling.NEAREST, Smoothing.BICUBIC: Image.Resampling.BICUBIC}


class Pair(NamedTuple):
    training: Response
    serving: Response
    frames_at_random: bool
    images: list[Array]
    trained: list[Array]  # the results for the images, in true colours
    served: list[Array]

    @property
    def frames_alike(self) -> bool:
        first, second = self.training, self.serving
        return bool(np.abs([*(first.kept - second.kept), first.padded - second.padded]).max() < MAX_FRAMING_ERROR)

    @property
    def are_pixel_aligned(self) -> bool:
        """Whether the results can be compared pixel by pixel."""
        return self.training.noise.shape == self.serving.noise.shape and self.frames_alike

    def mean_change(self, change: Callable[[Array], Array]) -> float:
        return fmean(distance(image, change(image)) for image in self.trained)

    def mean_distance(self) -> float:
        return fmean(map(distance, self.trained, self.served))


def distance(first: Array, second: Array) -> float:
    return float(np.abs(first - resized_like(second, first)).mean())


def resized_like(planes: Array, other: Array) -> Array:
    if planes.shape[:2] == other.shape[:2]:
        return planes
    return resized(planes.astype(np.float32), other.shape[:2], Image.Resampling.BICUBIC)


def value_range(pair: Pair) -> float | None:
    training, serving = pair.training, pair.serving
    if training.adapts and serving.adapts and not pair.frames_alike:
        return None  # Each side adapts to its own crop, so the ranges cannot be compared.

    def as_served(order: Sequence[int]) -> Callable[[Array], Array]:
        black, white = (np.resize(ends, 3)[order] for ends in (serving.black, serving.white))
        own_black, own_white = (np.resize(ends, 3) for ends in (training.black, training.white))
        return lambda levels: 255 * (black + (white - black) * levels / 255 - own_black) / (own_white - own_black)

    # Where the channels are swapped, their means may or may not have been swapped with them.
    by_colour = [serving.sources.index(s) if s in serving.sources else 0 for s in np.resize(training.sources, 3)]
    ramp = np.linspace(0, 255, 52)[:, None]
    change = min(map(as_served, ([0, 1, 2], by_colour)), key=lambda change: np.abs(change(ramp) - ramp).mean())
    differs = np.abs(change(ramp) - ramp).mean(axis=0).max() > _MIN_GREY_LEVELS or training.adapts != serving.adapts
    return pair.mean_change(change) if differs else None


def channel_order(pair: Pair) -> float | None:
    training, serving = pair.training, pair.serving
    if training.channels_first != serving.channels_first:
        return pair.mean_change(lambda planes: np.moveaxis(planes, 2, 0).reshape(planes.shape))
    if training.sources == serving.sources:
        return None
    if GREY in (*training.sources, *serving.sources) or len(training.sources) != len(serving.sources):
        return fmean(distance(image, image.mean(axis=2, keepdims=True)) for image in pair.images)
    return fmean(distance(each[..., list(training.sources)], each[..., list(serving.sources)]) for each in pair.trained)


def resize_method(pair: Pair) -> float | None:
    methods = smoothing(pair.training), smoothing(pair.serving)
    if pair.are_pixel_aligned and not pair.frames_at_random and pair.training.orientation == pair.serving.orientation:
        first, second = (side.noise.mean(axis=2) for side in (pair.training, pair.serving))
        if pair.training.adapts or pair.serving.adapts:
            first, second = ((noise - noise.mean()) * _STANDARD_NOISE / noise.std() for noise in (first, second))
        is_unpadded = ~np.isclose(first, first[0, 0]) if pads(pair.training) else slice(None)
        return pair.mean_distance() if np.abs(first - second)[is_unpadded].mean() > _MIN_GREY_LEVELS else None
    are_known = Smoothing.NONE not in methods and (Smoothing.SMOOTH not in methods or Smoothing.NEAREST in methods)
    if methods[0] is methods[1] or not are_known:
        return None
    return fmean(distance(*(_simulated(each, pair.training.size, how) for how in methods)) for each in pair.images)


def _simulated(pixels: Array, size: tuple[int, int], method: Smoothing) -> Array:
    image, target = Image.fromarray(pixels), (size[1], size[0])
    if method is Smoothing.ANTIALIASED:
        return np.asarray(image.resize(target, Image.Resampling.BILINEAR), float)
    resample = _SIMULATIONS.get(method, Image.Resampling.BILINEAR)  # Pillow's transform never antialiases.
    return np.asarray(image.transform(target, Image.Transform.EXTENT, (0, 0, *image.size), resample), float)


def aspect(pair: Pair) -> float | None:
    """Compare the framing. Training on random crops covers both cropping and stretching, but not padding."""
    differs = pads(pair.training) != pads(pair.serving) if pair.frames_at_random else not pair.frames_alike
    return pair.mean_distance() if differs else None


def size(pair: Pair) -> float | None:
    sizes = [side.size[:: -1 if side.orientation.transposed else 1] for side in (pair.training, pair.serving)]
    takes_any_size = pair.frames_at_random and smoothing(pair.training) is Smoothing.NONE and not crops(pair.training)
    return pair.mean_distance() if sizes[0] != sizes[1] and not takes_any_size else None


def orientation(pair: Pair) -> float | None:
    training, serving = pair.training.orientation, pair.serving.orientation
    if training == serving:
        return None
    return fmean(distance(training.done(each), serving.done(each)) for each in pair.trained)


class Rule(NamedTuple):
    measure: Callable[[Pair], float | None]
    subject: str
    remedy: str


RULES = {
    "value-range": Rule(
        value_range, "value range", "Scale the pixels in serving as in training, or move the scaling into the model."
    ),
    "channel-order": Rule(
        channel_order,
        "channel order",
        "Use training's channel order in serving. OpenCV reads BGR, so use cv2.cvtColor(image, cv2.COLOR_BGR2RGB).",
    ),
    "resize-method": Rule(
        resize_method,
        "resize method",
        "Use the same method in both. Pillow always antialiases, tf.image.resize does so only with antialias=True, "
        "and OpenCV only with INTER_AREA.",
    ),
    "aspect": Rule(aspect, "handling of the aspect ratio", "Stretch, crop or pad the image in serving as in training."),
    "size": Rule(size, "image size", "Resize to the size that training uses. Pillow and OpenCV take the width first."),
    "orientation": Rule(orientation, "orientation", "Apply the flip, rotation or transpose in both, or in neither."),
}
