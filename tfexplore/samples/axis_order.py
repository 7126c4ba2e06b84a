"""Image layouts. A layout is the order of the axes, written as a string such as "NHWC"."""

import numpy as np

from tfexplore.graph.tensors import Array, Shape


def layout_of(shape: Shape) -> str:
    """Guess the layout of an image input that has two to four axes."""
    if len(shape) == 2:
        return "HW"
    first, _, last = shape[-3:]
    channels_first = first is not None and first <= 4 and (last is None or last > 4)
    layout = "CHW" if channels_first else "HWC"
    return layout.rjust(len(shape), "N")


def to_layout(pixels: Array, layout: str, batch: int) -> Array:
    """Convert a height × width × channels image to a layout. A batch is filled with copies of the image."""
    if layout.endswith("CHW"):
        pixels = np.moveaxis(pixels, 2, 0)
    if "C" not in layout:
        pixels = pixels[..., 0]
    return np.stack([pixels] * batch) if "N" in layout else pixels


def size_of(image: Array, layout: str) -> tuple[int, ...]:
    """Return the height and width of an image whose batch axis has been removed."""
    return image.shape[-2:] if layout.endswith("CHW") else image.shape[:2]
