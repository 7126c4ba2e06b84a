"""Fits an image to the size, channels and range that a pipeline's input demands, and says what that took."""

import io
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from PIL import Image

from tfexplore.augment.model import Plan
from tfexplore.graph.tensors import Array
from tfexplore.program.program import Op
from tfexplore.runtime.tensorflow import kernels
from tfexplore.samples.images import as_rgb, resized, to_bytes_range
from tfexplore.samples.sample import Sample

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


class FittedImage(NamedTuple):
    pixels: Array  # height × width × channels
    white: float
    notes: list[str]


def fit_image(plan: Plan, sample: Sample) -> FittedImage:
    """`sample` must be loaded."""
    port, pixels = plan.image, sample.image
    notes: list[str] = []
    if plan.decoder:
        pixels, white = _decoded(plan.decoder, sample), plan.white
    elif port.dtype.startswith("float") and pixels.dtype.kind == "f":
        white = 1.0 if pixels.max() <= 1 else 255.0
    else:
        pixels, white = to_bytes_range(pixels), plan.white
    channels = port.length("C") or _open_channels(pixels)
    if channels != pixels.shape[2]:
        pixels = as_rgb(pixels)
    if (size := port.size_for(pixels)) != pixels.shape[:2]:
        notes.append(f"The graph takes {size[0]}×{size[1]} images, so this one was resized to fit.")
        pixels = resized(pixels, size, Image.Resampling.BILINEAR)
    if channels != pixels.shape[2]:
        notes.append(f"The graph takes {channels}-channel images, so this one was converted.")
        pixels = _with_channels(pixels, channels)
    if pixels.dtype == np.uint8 and white != 255:
        pixels = pixels.astype(np.float32) * np.float32(white / 255)
    return FittedImage(pixels if port.dtype == "string" else pixels.astype(port.dtype, copy=False), white, notes)


def _open_channels(pixels: Array) -> int:
    """Where the graph leaves the count open: RGB, unless there are more channels than a photograph has."""
    return int(pixels.shape[2]) if pixels.shape[2] > 4 else 3


def _decoded(decoder: Op, sample: Sample) -> Array:
    """What the graph's own decoder makes of the sample's file or, failing that, of its pixels saved as one."""
    pixels = to_bytes_range(sample.image)
    is_scaled = decoder.attr("ratio", 1) != 1  # which only a JPEG can be
    decode = kernels.kernel(decoder)
    if sample.encoded and (sample.encoded.startswith(b"\xff\xd8") or not is_scaled):
        with suppress(*kernels.KERNEL_ERRORS):
            if (decoded := decode([kernels.constant(sample.encoded)])[0].numpy()).ndim == 3:
                return np.asarray(decoded)
    file = as_jpeg(as_rgb(pixels)) if is_scaled else _as_png(pixels if pixels.shape[2] == 4 else as_rgb(pixels))
    try:
        return np.asarray(decode([kernels.constant(file)])[0])
    except kernels.KERNEL_ERRORS:  # it takes only a format that we do not write
        return as_rgb(pixels)


def as_jpeg(pixels: Array) -> bytes:
    Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=100, subsampling=0)
    return file.getvalue()


def _as_png(pixels: Array) -> bytes:
    Image.fromarray(pixels).save(file := io.BytesIO(), "PNG", compress_level=1)
    return file.getvalue()


def _with_channels(pixels: Array, count: int) -> Array:
    """Fewer than three channels are all grey; more than three are the colours and then grey."""
    grey = pixels @ _LUMA
    if pixels.dtype == np.uint8:
        grey = np.rint(grey)
    greys = np.repeat(grey[..., None].astype(pixels.dtype), count, axis=2)
    return greys if count < 3 else np.dstack([pixels, greys[..., 3:]])
