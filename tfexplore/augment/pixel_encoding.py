"""Shows normalised images in their true colours, by undoing the steps that only recode them."""

from dataclasses import dataclass, field, replace

import numpy as np

from tfexplore.graph.tensors import Array


@dataclass(frozen=True, eq=False)
class Colours:
    """How an image stores its colours: stored = black + (white - black) * true, for each channel."""

    black: Array = field(default_factory=lambda: np.zeros(1))
    white: Array = field(default_factory=lambda: np.full(1, 255.0))
    channels_first: bool = False
    reversed_channels: bool = False

    def planes(self, image: Array) -> Array:
        """Height × width × one or three channels, red first."""
        image = (
            image.reshape((1,) * (2 - image.ndim) + image.shape[-3:])
            if image.ndim < 4
            else image[(0,) * (image.ndim - 3)]
        )
        image = image[..., None] if image.ndim == 2 else np.moveaxis(image, 0, 2) if self.channels_first else image
        image = image[..., :3] if image.shape[2] >= 3 else image[..., :1]
        return image[..., ::-1] if self.reversed_channels else image

    def true(self, image: Array, most: int | None = None) -> Array:
        """The image in 0..1 where it is in range; thinned out to about `most` pixels a side, if given."""
        planes = self.planes(image)
        stride = max(1, max(planes.shape[:2]) // most) if most else 1
        planes = planes[::stride, ::stride].astype(np.float32)
        black, white = (np.resize(level, planes.shape[2]).astype(np.float32) for level in (self.black, self.white))
        return np.asarray((planes - black) / (white - black))

    def picture(self, image: Array, most: int | None = None) -> Array:
        levels = np.nan_to_num(self.true(image, most) * 255 + 0.5, copy=False).clip(0, 255).astype(np.uint8)
        return levels if levels.shape[2] == 3 else np.repeat(levels, 3, axis=2)

    def recoded(self, before: Array, after: Array, channels_first: bool) -> "Colours":
        """The colours of `after`, found by fitting a line from each channel of the same picture `before`."""
        truth = self.true(before, most=16)
        fits = []
        for swapped in (self.reversed_channels, not self.reversed_channels):
            stored = Colours(white=np.ones(1), channels_first=channels_first, reversed_channels=swapped)
            values = stored.true(after, most=16)
            if values.shape[:2] == truth.shape[:2] and truth.shape[2] == 1:
                truth = np.broadcast_to(truth, values.shape)
            if values.shape != truth.shape or not values.size or not np.isfinite([values, truth]).all():
                return replace(self, channels_first=channels_first)
            black, white, misfit = _fit(truth.reshape(-1, truth.shape[2]), values.reshape(-1, truth.shape[2]))
            fits.append((round(misfit, 3), replace(stored, black=black, white=white)))
        return min(fits, key=lambda fit: fit[0])[1]


def _fit(truth: Array, values: Array) -> tuple[Array, Array, float]:
    truth, values = truth.astype(float), values.astype(float)
    spread = truth.std(axis=0)
    varied = (spread > 1e-6) & (values.std(axis=0) > 0)
    slope = np.where(varied, values.std(axis=0) / np.where(varied, spread, 1), max(np.abs(values).max(), 1))
    black = values.mean(axis=0) - slope * truth.mean(axis=0)
    return black, black + slope, float(np.abs((values - black) / slope - truth).mean())
