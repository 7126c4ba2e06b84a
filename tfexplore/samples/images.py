"""Whatever a user calls an image, as an upright height × width × channels array."""

import io
import os
import warnings
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from tfexplore import limits
from tfexplore.errors import TfExploreError
from tfexplore.files import Source, read_source
from tfexplore.graph.tensors import Array
from tfexplore.wording import shape_text

_MOST_CHANNELS = 512


def load_image(image: Any) -> Array:
    """Three channels of uint8; or of float32, with the values unchanged, if floats were given."""
    return as_rgb(load_channels(image))


def load_channels(image: Any) -> Array:
    """The same, but with alpha and any further channels."""
    if is_file(image):
        image = open_image(read_source(image))
    pixels = _from_pillow(image) if isinstance(image, Image.Image) else np.asarray(image)
    pixels = _channels_last(pixels)
    _check_size(pixels.shape[0], pixels.shape[1], "The image")
    return np.array(_to_usual_type(pixels), order="C")  # a copy, which the caller's later edits cannot reach


def as_rgb(pixels: Array) -> Array:
    """TensorFlow's decoders drop alpha when asked for three channels, so this is what training would see."""
    return np.ascontiguousarray(pixels[..., :3]) if pixels.shape[2] >= 3 else np.repeat(pixels[..., :1], 3, axis=2)


def is_file(image: object) -> bool:
    return isinstance(image, str | os.PathLike | bytes | bytearray | memoryview | Source)


def is_stored_upright(image: Image.Image) -> bool:
    return bool(image.getexif().get(ExifTags.Base.Orientation, 1) == 1)


def open_image(source: Source) -> Image.Image:
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            image = Image.open(io.BytesIO(source.data), formats=["JPEG", "PNG", "GIF", "BMP", "TIFF", "WEBP", "PPM"])
        _check_size(image.height, image.width, source.name)
        image.load()
    except Image.DecompressionBombError:
        raise _too_large(source.name) from None
    except UnidentifiedImageError:
        raise TfExploreError(f"{source.name} is not an image. Give a JPEG, PNG, GIF, BMP, TIFF or WebP file.") from None
    except (OSError, SyntaxError, ValueError, EOFError) as error:
        raise TfExploreError(f"{source.name} is a damaged or truncated image ({error}). Copy it again.") from None
    return image


def _check_size(height: int, width: int, name: str) -> None:
    if height * width > limits.IMAGE_PIXELS:
        raise _too_large(name)


def _too_large(name: str) -> TfExploreError:
    return TfExploreError(f"{name} has more than the limit of {limits.IMAGE_PIXELS:,} pixels. Scale it down first.")


def _from_pillow(image: Image.Image) -> Array:
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I"):  # Pillow's own conversion would clip 16-bit grey to white
        return np.asarray(image).clip(0, 65535).astype(np.uint16)
    if image.mode == "F":
        return np.asarray(image)
    return np.asarray(image.convert("RGBA" if image.mode == "P" or image.has_transparency_data else "RGB"))


def _channels_last(pixels: Array) -> Array:
    given = pixels.shape
    if pixels.ndim == 4 and len(pixels) == 1:
        pixels = pixels[0]
    if pixels.ndim == 2:
        pixels = pixels[..., None]
    if pixels.ndim == 3 and len(pixels) in (1, 3, 4) and pixels.shape[2] > 4:
        pixels = np.moveaxis(pixels, 0, 2)
    if pixels.dtype.kind not in "buif" or pixels.ndim != 3 or pixels.shape[2] > _MOST_CHANNELS or not pixels.size:
        raise TfExploreError(
            f"An array of {pixels.dtype} with shape {shape_text(given)} is not one image. Give a path, bytes, a PIL "
            "image, or an array of height × width × channels."
        )
    return pixels


def _to_usual_type(pixels: Array) -> Array:
    if pixels.dtype == np.uint8:
        return pixels
    if pixels.dtype.kind == "b":
        return pixels.astype(np.uint8) * np.uint8(255)
    if pixels.dtype.kind == "u" and pixels.dtype.itemsize == 2:
        return np.asarray(np.rint(pixels / 257), np.uint8)
    if pixels.dtype.kind == "f" and np.isfinite(pixels).all():
        return pixels.astype(np.float32)
    if not 0 <= pixels.min() <= pixels.max() <= 255:
        raise out_of_range(pixels)
    return pixels.astype(np.uint8)


def to_bytes_range(pixels: Array) -> Array:
    """The image as uint8. Floats count as 0..1 if none is above 1, else as 0..255."""
    if pixels.dtype == np.uint8:
        return pixels
    if not 0 <= pixels.min() <= pixels.max() <= 255:
        raise out_of_range(pixels)
    return np.asarray(np.rint(pixels * (255 if pixels.max() <= 1 else 1)), np.uint8)


def out_of_range(pixels: Array) -> TfExploreError:
    return TfExploreError(
        f"The image's values run from {pixels.min():g} to {pixels.max():g}. Give the photograph as it was before "
        "normalising: 0..255, floats in 0..1, or uint16."
    )
