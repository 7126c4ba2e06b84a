"""The order of an image's axes. A layout is a string such as "NHWC"."""

import numpy as np

from tfexplore.graph.tensors import Array, Shape


def layout_of(shape: Shape) -> str:
    """The layout of an input of two to four axes."""
    if len(shape) == 2:
        return "HW"
    first, _, last = shape[-3:]
    channels_first = first is not None and first <= 4 and (last is None or last > 4)
    layout = "CHW" if channels_first else "HWC"
    return layout.rjust(len(shape), "N")


def arranged(pixels: Array, layout: str, batch: int) -> Array:
    """An image of height × width × channels in another layout, with copies to fill a batch."""
    if layout.endswith("CHW"):
        pixels = np.moveaxis(pixels, 2, 0)
    if "C" not in layout:
        pixels = pixels[..., 0]
    return np.stack([pixels] * batch) if "N" in layout else pixels


def size_of(image: Array, layout: str) -> tuple[int, ...]:
    """The height and width of an image that has lost its batch axis."""
    return image.shape[-2:] if layout.endswith("CHW") else image.shape[:2]
