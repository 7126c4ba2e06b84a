"""Measures what one side (training or serving) does to an image, using only test patterns.

The phase of grey waves reveals where each pixel of the result came from, however the values are scaled. Colour waves
reveal the value range and the channel order. Noise reveals how many pixels a resize averages.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tfexplore.augment.skew.sides import Side
from tfexplore.errors import TfExploreError
from tfexplore.graph.tensors import Array
from tfexplore.samples.axis_order import layout_of

GREY = -1  # Used in place of a channel number, for a mixture of the colours.
_AMPLITUDE = 120
_MIN_WAVE_STRENGTH = 0.5  # of the full strength; padding has none, and a blurred edge is at about half
_EDGE_MARGIN = 0.04  # The phase wraps around at the image's edges, and padding blurs into them.
_MIN_FITTED_PIXELS = 16  # With fewer pixels, almost any result would fit.
_MAX_POSITION_ERROR = 0.03  # of the image; a larger error means that the transform is random or not affine
_MIN_CHANNEL_SHARE = 0.85  # In a conversion to grey, green has the largest share, which is at most about 0.72.
_MIN_ADAPTIVE_GAIN = 1.5  # At half the contrast, fixed scaling keeps its gain, and standardisation doubles it.
_SWAP = np.array([[0, 1], [1, 0]])


class Orientation(NamedTuple):
    """The changes of orientation, in the order in which they are applied."""

    transposed: bool
    upside_down: bool
    mirrored: bool

    def undone(self, planes: Array) -> Array:
        planes = planes[:: -1 if self.upside_down else 1, :: -1 if self.mirrored else 1]
        return planes.swapaxes(0, 1) if self.transposed else planes

    def done(self, planes: Array) -> Array:
        planes = planes.swapaxes(0, 1) if self.transposed else planes
        return planes[:: -1 if self.upside_down else 1, :: -1 if self.mirrored else 1]


@dataclass
class Response:
    size: tuple[int, int]
    channels_first: bool
    orientation: Orientation
    kept: Array  # the shares of the image's height and width that are in the result
    padded: float  # the share of the result that is padding
    downscale: Array  # input pixels per result pixel, vertically and horizontally
    has_whole_factor: bool  # At a whole scale factor, several resize methods have the same result.
    sources: tuple[int, ...]  # for each channel of the result, the input channel that it shows, or GREY
    black: Array  # in each channel
    white: Array
    adapts: bool  # True if the scaling depends on the image's own contrast.
    noise: Array  # the result for the noise pattern, after true_colours
    noise_gain: float

    def true_colours(self, result: Array) -> Array:
        """Return a result in the input's orientation, as RGB in 0..255."""
        levels = 255 * (planes_of(result) - self.black) / (self.white - self.black)
        order = [self.sources.index(channel) if channel in self.sources else 0 for channel in range(3)]
        return self.orientation.undone(levels[..., order])


def planes_of(result: Array) -> Array:
    """Return a result as height × width × at most three channels."""
    if result.ndim == 3 and layout_of(result.shape) == "CHW":
        result = np.moveaxis(result, 0, 2)
    return np.atleast_3d(result)[..., :3].astype(float)


def response_of(side: Side, size: tuple[int, int]) -> Response:
    down, across = np.meshgrid(*((np.arange(side) + 0.5) / side for side in size), indexing="ij")
    waves = [np.cos(2 * np.pi * (axis - phase / 4))[..., None] for axis in (down, across) for phase in range(4)]
    noise = np.random.default_rng(0).uniform(-1, 1, (*size, 1))
    patterns = [*waves, _colour_waves(down, across), _colour_waves(down, across) / 2, noise]
    images = [np.broadcast_to(np.rint(128 + _AMPLITUDE * each), (*size, 3)).astype(np.uint8) for each in patterns]
    results = side.results(images)
    if len({result.shape for result in results}) > 1 or not all(np.isfinite(result).all() for result in results):
        raise _not_comparable(side)
    *wavy, coloured, paler, noisy = map(planes_of, results)
    (rows, strength), (columns, _) = _origins(wavy[:4]), _origins(wavy[4:])
    is_content = strength > _MIN_WAVE_STRENGTH * np.quantile(strength, 0.95)
    inside = is_content & (np.minimum(rows, columns) > _EDGE_MARGIN) & (np.maximum(rows, columns) < 1 - _EDGE_MARGIN)
    if inside.sum() < _MIN_FITTED_PIXELS:
        raise _not_comparable(side)
    steps, fit_error = _fit(np.argwhere(inside), np.c_[rows[inside], columns[inside]])
    if fit_error > _MAX_POSITION_ERROR:
        raise _not_comparable(side)
    slopes = steps[:2]  # the change in the origin's row and column, per row and per column of the result
    transposed = abs(slopes[0, 1]) > abs(slopes[0, 0])
    along = np.diag(slopes @ _SWAP if transposed else slopes)
    extent = np.array([is_content.any(axis=1).sum(), is_content.any(axis=0).sum()])
    source_axes = [1, 0] if transposed else [0, 1]
    kept, downscale = (np.abs(along) * extent)[source_axes], np.abs(along)[source_axes] * size
    truth = _colour_waves(rows[inside], columns[inside]) * _AMPLITUDE
    mixing, paler_mixing = _fit(128 + truth, coloured[inside])[0], _fit(128 + truth / 2, paler[inside])[0]
    gains, black = mixing[:3].sum(axis=0), mixing[3]
    strongest = np.abs(mixing[:3]).argmax(axis=0)
    is_one_colour = np.abs(mixing[:3]).max(axis=0) > _MIN_CHANNEL_SHARE * np.abs(gains)
    response = Response(
        size=noisy.shape[:2],
        channels_first=results[0].ndim == 3 and layout_of(results[0].shape) == "CHW",
        orientation=Orientation(bool(transposed), bool(along[0] < 0), bool(along[1] < 0)),
        kept=kept.clip(max=1),
        padded=1 - float(is_content.mean()),
        downscale=downscale,
        has_whole_factor=any(given % length == 0 for given in size for length in noisy.shape[:2]),
        sources=tuple(np.where(is_one_colour, strongest, GREY).tolist()),
        black=black,
        white=black + 255 * gains,
        adapts=bool(abs(paler_mixing[:3].sum() / gains.sum()) > _MIN_ADAPTIVE_GAIN),
        noise=noisy,
        noise_gain=float(noisy[inside][:, 0].std() / abs(gains[0]) / (_AMPLITUDE * noise.std())),
    )
    response.noise = response.true_colours(results[-1])
    return response


def _colour_waves(down: Array, across: Array) -> Array:
    return np.asarray(np.sin(2 * np.pi * np.stack([down, across, down + across + 0.25], axis=-1)))


def _origins(waves: list[Array]) -> tuple[Array, Array]:
    """Return each pixel's origin in 0..1 and the wave's strength there, from four waves a quarter period apart."""
    first, second, third, fourth = (wave.mean(axis=2) for wave in waves)
    phasor = (first - third) + 1j * (second - fourth)
    return np.angle(phasor) / (2 * np.pi) % 1, np.abs(phasor)


def _fit(given: Array, measured: Array) -> tuple[Array, float]:
    """Fit a linear model. Return its coefficients, with the offsets as the last row, and its mean error."""
    terms = np.c_[given, np.ones(len(given))]
    solution = np.linalg.lstsq(terms, measured, rcond=None)[0]
    return solution, float(np.abs(terms @ solution - measured).mean())


def _not_comparable(side: Side) -> TfExploreError:
    return TfExploreError(
        f"The {side.name} preprocessing cannot be compared, because it does not transform all test images in the same "
        "way. If it has Python code that is random or that depends on the image's content, remove that step."
    )
