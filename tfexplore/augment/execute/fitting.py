"""Converts an image to the size, channels and range that a pipeline's input requires, with a note for each change."""

import io
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from PIL import Image

from tfexplore.augment.model import Plan
from tfexplore.graph.tensors import Array
from tfexplore.program.program import Op
from tfexplore.runtime.tensorflow import kernels
from tfexplore.samples.images import as_rgb, resized, to_uint8
from tfexplore.samples.sample import Sample

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


class FittedImage(NamedTuple):
    pixels: Array  # height × width × channels
    white: float
    notes: list[str]


def fit_image(plan: Plan, sample: Sample) -> FittedImage:
    """Return the image of a loaded sample in the form that the plan's input requires."""
    port, pixels = plan.image, sample.image
    notes: list[str] = []
    if plan.decoder:
        pixels, white = _decoded(plan.decoder, sample), plan.white
    elif port.dtype.startswith("float") and pixels.dtype.kind == "f":
        white = 1.0 if pixels.max() <= 1 else 255.0
    else:
        pixels, white = to_uint8(pixels), plan.white
    channels = port.length("C") or _default_channels(pixels)
    if channels != pixels.shape[2]:
        pixels = as_rgb(pixels)
    if (size := port.size_for(pixels)) != pixels.shape[:2]:
        notes.append(f"The graph takes {size[0]}×{size[1]} images, so this image was resized to fit.")
        pixels = resized(pixels, size, Image.Resampling.BILINEAR)
    if channels != pixels.shape[2]:
        notes.append(f"The graph takes {channels}-channel images, so this image was converted.")
        pixels = _with_channels(pixels, channels)
    if pixels.dtype == np.uint8 and white != 255:
        pixels = pixels.astype(np.float32) * np.float32(white / 255)
    return FittedImage(pixels if port.dtype == "string" else pixels.astype(port.dtype, copy=False), white, notes)


def _default_channels(pixels: Array) -> int:
    """Return the channel count for a dynamic dimension: 3, unless the image has more channels than RGBA."""
    return int(pixels.shape[2]) if pixels.shape[2] > 4 else 3


def _decoded(decoder: Op, sample: Sample) -> Array:
    """Decode the sample's file with the graph's own decoder. If that is not possible, encode its pixels first."""
    pixels = to_uint8(sample.image)
    is_scaled = decoder.attr("ratio", 1) != 1  # Only JPEG decoders can scale.
    decode = kernels.kernel(decoder)
    if sample.encoded and (sample.encoded.startswith(b"\xff\xd8") or not is_scaled):
        with suppress(*kernels.KERNEL_ERRORS):
            if (decoded := decode([kernels.constant(sample.encoded)])[0].numpy()).ndim == 3:
                return np.asarray(decoded)
    file = as_jpeg(as_rgb(pixels)) if is_scaled else _as_png(pixels if pixels.shape[2] == 4 else as_rgb(pixels))
    try:
        return np.asarray(decode([kernels.constant(file)])[0])
    except kernels.KERNEL_ERRORS:  # The decoder accepts only a format other than JPEG and PNG.
        return as_rgb(pixels)


def as_jpeg(pixels: Array) -> bytes:
    Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=100, subsampling=0)
    return file.getvalue()


def _as_png(pixels: Array) -> bytes:
    Image.fromarray(pixels).save(file := io.BytesIO(), "PNG", compress_level=1)
    return file.getvalue()


def _with_channels(pixels: Array, count: int) -> Array:
    """Convert RGB to `count` channels. Fewer than three are all grey, and any channels after the third are grey."""
    grey = pixels @ _LUMA
    if pixels.dtype == np.uint8:
        grey = np.rint(grey)
    greys = np.repeat(grey[..., None].astype(pixels.dtype), count, axis=2)
    return greys if count < 3 else np.dstack([pixels, greys[..., 3:]])
