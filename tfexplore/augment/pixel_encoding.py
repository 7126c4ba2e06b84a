"""Shows normalised images in their true colours, by undoing the steps that only change how pixels are stored."""

from dataclasses import dataclass, field, replace

import numpy as np

from tfexplore.graph.tensors import Array

MAX_UNIT_SPAN = 6  # The largest white minus black in 0..1, in −1..1, or after dividing by a standard deviation.

_FITTED_PIXELS = 16  # Images are subsampled to about this side length before fitting.
_MIN_RANGE = 1e-4


@dataclass(frozen=True, eq=False)
class PixelEncoding:
    """How an image stores its colours: stored = black + (white - black) * true, for each channel."""

    black: Array = field(default_factory=lambda: np.zeros(1))
    white: Array = field(default_factory=lambda: np.full(1, 255.0))
    channels_first: bool = False
    reversed_channels: bool = False
    is_uncertain: bool = False  # It was fitted to an image with a constant channel, which does not reveal the scale.

    @property
    def span(self) -> float:
        """The difference between white and black, in stored values."""
        return float(np.abs(self.white - self.black).max())

    @property
    def undone(self) -> list[str]:
        """Descriptions of the conversions that are needed to display the image, apart from scaling 0..255 or 0..1."""
        is_plain = any(np.allclose(np.append(self.black, self.white - top), 0, atol=top / 100) for top in (1, 255))
        changes = {
            "normalisation undone": not is_plain,
            "BGR converted to RGB": self.reversed_channels,
            "channels moved last": self.channels_first,
        }
        return [change for change, is_made in changes.items() if is_made]

    def planes(self, image: Array) -> Array:
        """Return the image as height × width × channels, with one grey channel or three in RGB order."""
        while image.ndim > 3:
            image = image[0]
        if image.ndim < 3:
            image = np.atleast_2d(image)[..., None]
        elif self.channels_first:
            image = np.moveaxis(image, 0, 2)
        image = image[..., :3] if image.shape[2] >= 3 else image[..., :1]
        return image[..., ::-1] if self.reversed_channels else image

    def decoded(self, image: Array, max_side: int | None = None) -> Array:
        """Return the image with black as 0 and white as 1, subsampled to about `max_side` pixels if that is given."""
        planes = self.planes(image)
        stride = max(1, max(planes.shape[:2]) // max_side) if max_side else 1
        planes = planes[::stride, ::stride].astype(np.float32)
        black = np.resize(self.black, planes.shape[2]).astype(np.float32)
        white = np.resize(self.white, planes.shape[2]).astype(np.float32)
        return np.asarray((planes - black) / (white - black))

    def picture(self, image: Array, max_side: int | None = None) -> Array:
        """Return the image as uint8 RGB."""
        levels = np.nan_to_num(self.decoded(image, max_side) * 255 + 0.5, copy=False).clip(0, 255).astype(np.uint8)
        return levels if levels.shape[2] == 3 else np.repeat(levels, 3, axis=2)

    def rescaled(self, scale: Array, shift: Array) -> "PixelEncoding":
        """Return the encoding after a known calculation, which has one value overall or one for each stored channel."""
        order = slice(2, None, -1) if self.reversed_channels else slice(3)
        return replace(
            self, black=self.black * scale[order] + shift[order], white=self.white * scale[order] + shift[order]
        )

    def recoded(self, before: Array, after: Array, channels_first: bool) -> "PixelEncoding":
        """Return the encoding of `after`, by fitting a line to each channel of the same image `before` the step."""
        truth = self.decoded(before, _FITTED_PIXELS)
        is_uncertain = self.is_uncertain or not truth.size or bool((np.ptp(truth, axis=(0, 1)) < _MIN_RANGE).any())
        fits = []
        for is_reversed in (self.reversed_channels, not self.reversed_channels):
            unscaled = PixelEncoding(white=np.ones(1), channels_first=channels_first, reversed_channels=is_reversed)
            stored = unscaled.decoded(after, _FITTED_PIXELS)
            if stored.shape[:2] == truth.shape[:2] and truth.shape[2] == 1:
                truth = np.broadcast_to(truth, stored.shape)
            if stored.shape != truth.shape or not stored.size or not np.isfinite([stored, truth]).all():
                return replace(self, channels_first=channels_first)
            black, white, fit_error = _fit_lines(truth, stored)
            fits.append((round(fit_error, 3), replace(unscaled, black=black, white=white, is_uncertain=is_uncertain)))
        return min(fits, key=lambda fit: fit[0])[1]


def _fit_lines(truth: Array, stored: Array) -> tuple[Array, Array, float]:
    """Return the stored values of black and white for each channel, and the mean error of the fit."""
    channels = truth.shape[2]
    truth, stored = truth.reshape(-1, channels).astype(float), stored.reshape(-1, channels).astype(float)
    true_spread, stored_spread = truth.std(axis=0), stored.std(axis=0)
    slope = np.full(channels, max(np.abs(stored).max(), 1.0))  # This default is for constant channels.
    varies = (true_spread > 1e-6) & (stored_spread > 0)
    slope[varies] = stored_spread[varies] / true_spread[varies]
    black = stored.mean(axis=0) - slope * truth.mean(axis=0)
    return black, black + slope, float(np.abs((stored - black) / slope - truth).mean())
