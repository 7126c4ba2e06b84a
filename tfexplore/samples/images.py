"""Loads images as height × width × channels arrays, and masks as count × height × width arrays."""

import io
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from tfexplore import limits
from tfexplore.errors import TfExploreError
from tfexplore.files import Source, read_source
from tfexplore.graph.tensors import Array
from tfexplore.utils.formatting import shape_text

_MAX_CHANNELS = 512


def load_image(image: Any) -> Array:
    """Return an image with three channels. Float input becomes float32 with the same values; the rest is uint8."""
    return as_rgb(load_channels(image))


def load_channels(image: Any, ignore_exif: bool = False) -> Array:
    """Return an image like `load_image`, but with all its channels. EXIF rotation is applied by default."""
    if is_file(image):
        image = open_image(read_source(image))
    pixels = _from_pillow(image, ignore_exif) if isinstance(image, Image.Image) else np.asarray(image)
    pixels = _channels_last(pixels)
    _check_size(pixels.shape[0], pixels.shape[1], "The image")
    return np.array(_to_uint8_or_float32(pixels), order="C")  # A copy is safe from the caller's later edits.


def as_rgb(pixels: Array) -> Array:
    """Return three channels. Alpha is dropped, as TensorFlow's decoders drop it in training."""
    return np.ascontiguousarray(pixels[..., :3]) if pixels.shape[2] >= 3 else np.repeat(pixels[..., :1], 3, axis=2)


def is_file(image: object) -> bool:
    return isinstance(image, str | os.PathLike | bytes | bytearray | memoryview | Source)


class Header(NamedTuple):
    """The size and orientation of an image, which can be read without decoding the pixels."""

    size: tuple[int, int]  # height and width, as stored
    orientation: int  # the EXIF orientation: 1 is upright, and 5 to 8 swap the height and the width

    @property
    def upright_size(self) -> tuple[int, int]:
        return self.size[::-1] if self.orientation >= 5 else self.size


def header_of(image: Any) -> Header | None:
    """Return the header, or None for an array or an unreadable file. Loading the file reports the error later."""
    if isinstance(image, Image.Image):
        return Header((image.height, image.width), _orientation(image))
    if is_file(image):
        with suppress(TfExploreError), _open_lazily(read_source(image)) as opened:
            return header_of(opened)
    return None


def _orientation(image: Image.Image) -> int:
    # If a PNG has no EXIF data in its header, getexif() would decode the whole image to search for it.
    has_tags = image.format != "PNG" or "exif" in image.info
    tag = image.getexif().get(ExifTags.Base.Orientation) if has_tags else 1
    return tag if isinstance(tag, int) and 1 <= tag <= 8 else 1


def open_image(source: Source) -> Image.Image:
    with _open_lazily(source) as image:
        _check_size(image.height, image.width, source.name)
        image.load()
    return image


@contextmanager
def _open_lazily(source: Source) -> Iterator[Image.Image]:
    # Pillow has a size limit too, which must not be lower than ours. None means that its limit is switched off.
    Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS and max(Image.MAX_IMAGE_PIXELS, limits.IMAGE_PIXELS)
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            yield Image.open(io.BytesIO(source.data), formats=["JPEG", "PNG", "GIF", "BMP", "TIFF", "WEBP", "PPM"])
    except Image.DecompressionBombError:
        raise _too_large_error(source.name) from None
    except UnidentifiedImageError:
        raise TfExploreError(f"{source.name} is not an image. Use a JPEG, PNG, GIF, BMP, TIFF or WebP file.") from None
    except (OSError, SyntaxError, ValueError, EOFError) as error:
        raise TfExploreError(f"{source.name} is a damaged or truncated image ({error}). Copy it again.") from None


def _check_size(height: int, width: int, name: str) -> None:
    if height * width > limits.IMAGE_PIXELS:
        raise _too_large_error(name)


def _too_large_error(name: str) -> TfExploreError:
    return TfExploreError(
        f"{name} has more than the limit of {limits.IMAGE_PIXELS:,} pixels. Scale the image down, or raise "
        "tfexplore.limits.IMAGE_PIXELS."
    )


def _from_pillow(image: Image.Image, ignore_exif: bool) -> Array:
    if not ignore_exif and _orientation(image) != 1:
        image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I"):  # Pillow's own conversion would clip 16-bit grey to white.
        return np.asarray(image).clip(0, 65535).astype(np.uint16)
    if image.mode == "F":
        return np.asarray(image)
    mode = "RGBA" if image.mode == "P" or image.has_transparency_data else "RGB"
    return np.asarray(image if image.mode == mode else image.convert(mode))


def _channels_last(pixels: Array) -> Array:
    original_shape = pixels.shape
    if pixels.ndim == 4 and len(pixels) == 1:
        pixels = pixels[0]
    if pixels.ndim == 2:
        pixels = pixels[..., None]
    if pixels.ndim == 3 and len(pixels) in (1, 3, 4) and pixels.shape[2] > 4:
        pixels = np.moveaxis(pixels, 0, 2)
    if pixels.dtype.kind not in "buif" or pixels.ndim != 3 or pixels.shape[2] > _MAX_CHANNELS or not pixels.size:
        raise TfExploreError(
            f"An array of {pixels.dtype} with shape {shape_text(original_shape)} is not a single image. Pass a path, "
            "bytes, a PIL image, or an array of height × width × channels."
        )
    return pixels


def _to_uint8_or_float32(pixels: Array) -> Array:
    if pixels.dtype.kind == "b":
        return pixels.astype(np.uint8) * np.uint8(255)
    if pixels.dtype.kind == "u" and pixels.dtype.itemsize == 2:
        return np.asarray(np.rint(pixels / 257), np.uint8)
    if pixels.dtype.kind == "f" and np.isfinite(pixels).all():
        return pixels.astype(np.float32)
    if pixels.dtype != np.uint8:
        _check_range(pixels)
    return pixels.astype(np.uint8, copy=False)


def to_uint8(pixels: Array) -> Array:
    """Convert an image to uint8. Floats are read as 0..1 if no value is above 1, and otherwise as 0..255."""
    if pixels.dtype == np.uint8:
        return pixels
    _check_range(pixels)
    return np.asarray(np.rint(pixels * (255 if pixels.max() <= 1 else 1)), np.uint8)


def as_rgb_bytes(pixels: Array) -> Array:
    """Convert an image to three channels of uint8."""
    return as_rgb(to_uint8(pixels))


def resized(pixels: Array, size: tuple[int, int], method: Image.Resampling) -> Array:
    """Resize a height × width × channels array to (height, width). The result is float32 unless the input is uint8."""
    _check_size(*size, f"The resized image ({shape_text(size)})")
    if pixels.dtype == np.uint8 and pixels.shape[2] == 3:  # Pillow resizes RGB in one call, which is faster.
        return np.array(Image.fromarray(pixels).resize(size[::-1], method))
    planes = np.moveaxis(pixels if pixels.dtype == np.uint8 else pixels.astype(np.float32), 2, 0)
    results = [np.asarray(Image.fromarray(plane).resize(size[::-1], method)) for plane in planes]
    return np.dstack(results) if results else np.zeros((*size, 0), pixels.dtype)


def _check_range(pixels: Array) -> None:
    if not 0 <= pixels.min() <= pixels.max() <= 255:
        raise TfExploreError(
            f"The image has values from {pixels.min():g} to {pixels.max():g}. Pass the image as it was before "
            "normalising: with values in 0..255, as floats in 0..1, or as uint16."
        )


def mask_pixels(mask: Any) -> Array:
    if is_file(mask):
        mask = open_image(read_source(mask))
    # The mask is not converted to RGB, because the palette indices are the class numbers.
    return np.asarray(ImageOps.exif_transpose(mask) if isinstance(mask, Image.Image) else mask)


def load_masks(masks: Any, size: tuple[int, ...]) -> Array:
    """Return one mask or several as a stack, and check that they have the image's (height, width)."""
    try:
        stack = mask_pixels(masks)
    except ValueError:
        raise TfExploreError("The masks differ in size. Each must have the height and width of the image.") from None
    if stack.dtype.kind in "buif":
        if stack.shape == size:
            return stack[None]
        if stack.shape[1:] == size:
            return stack
        if stack.ndim == 3 and stack.shape[:2] == size:
            return np.moveaxis(stack, 2, 0)
    raise TfExploreError(
        f"The masks have shape {shape_text(stack.shape)}, but the image is {shape_text(size)}. Pass one mask of "
        "the image's size, or a stack of such masks."
    )
