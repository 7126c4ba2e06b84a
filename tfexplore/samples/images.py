"""Whatever a user calls an image, as a height × width × channels array."""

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

_MOST_CHANNELS = 512


def load_image(image: Any) -> Array:
    """Three channels of uint8; or of float32, with the values unchanged, if floats were given."""
    return as_rgb(load_channels(image))


def load_channels(image: Any, is_as_stored: bool = False) -> Array:
    """The same, but with alpha and any further channels. It is turned as its EXIF tag says, unless `is_as_stored`."""
    if is_file(image):
        image = open_image(read_source(image))
    pixels = _from_pillow(image, is_as_stored) if isinstance(image, Image.Image) else np.asarray(image)
    pixels = _channels_last(pixels)
    _check_size(pixels.shape[0], pixels.shape[1], "The image")
    return np.array(_to_usual_type(pixels), order="C")  # a copy, which the caller's later edits cannot reach


def as_rgb(pixels: Array) -> Array:
    """TensorFlow's decoders drop alpha when asked for three channels, so this is what training would see."""
    return np.ascontiguousarray(pixels[..., :3]) if pixels.shape[2] >= 3 else np.repeat(pixels[..., :1], 3, axis=2)


def is_file(image: object) -> bool:
    return isinstance(image, str | os.PathLike | bytes | bytearray | memoryview | Source)


class Header(NamedTuple):
    size: tuple[int, int]  # height and width, as stored
    orientation: int  # EXIF's: 1 is upright, and from 5 on height and width change places

    @property
    def upright_size(self) -> tuple[int, int]:
        return self.size[::-1] if self.orientation >= 5 else self.size


def header_of(image: Any) -> Header | None:
    """Read without decoding. None for an array, and for a file that cannot be read, which shows when it is loaded."""
    if isinstance(image, Image.Image):
        return Header((image.height, image.width), _orientation(image))
    with suppress(TfExploreError):
        if is_file(image):
            with _opened(read_source(image)) as opened:
                return header_of(opened)
    return None


def _orientation(image: Image.Image) -> int:
    has_tags = image.format != "PNG" or "exif" in image.info  # Pillow would decode a whole PNG to look further
    tag = image.getexif().get(ExifTags.Base.Orientation) if has_tags else 1
    return tag if isinstance(tag, int) and 1 <= tag <= 8 else 1


def open_image(source: Source) -> Image.Image:
    with _opened(source) as image:
        _check_size(image.height, image.width, source.name)
        image.load()
    return image


@contextmanager
def _opened(source: Source) -> Iterator[Image.Image]:
    Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS and max(Image.MAX_IMAGE_PIXELS, limits.IMAGE_PIXELS)  # if raised
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            yield Image.open(io.BytesIO(source.data), formats=["JPEG", "PNG", "GIF", "BMP", "TIFF", "WEBP", "PPM"])
    except Image.DecompressionBombError:
        raise _too_large(source.name) from None
    except UnidentifiedImageError:
        raise TfExploreError(f"{source.name} is not an image. Give a JPEG, PNG, GIF, BMP, TIFF or WebP file.") from None
    except (OSError, SyntaxError, ValueError, EOFError) as error:
        raise TfExploreError(f"{source.name} is a damaged or truncated image ({error}). Copy it again.") from None


def _check_size(height: int, width: int, name: str) -> None:
    if height * width > limits.IMAGE_PIXELS:
        raise _too_large(name)


def _too_large(name: str) -> TfExploreError:
    return TfExploreError(
        f"{name} has more than the limit of {limits.IMAGE_PIXELS:,} pixels. Scale it down, or raise "
        "tfexplore.limits.IMAGE_PIXELS."
    )


def _from_pillow(image: Image.Image, is_as_stored: bool) -> Array:
    if not is_as_stored and _orientation(image) != 1:
        image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I"):  # Pillow's own conversion would clip 16-bit grey to white
        return np.asarray(image).clip(0, 65535).astype(np.uint16)
    if image.mode == "F":
        return np.asarray(image)
    mode = "RGBA" if image.mode == "P" or image.has_transparency_data else "RGB"
    return np.asarray(image if image.mode == mode else image.convert(mode))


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


def as_rgb_bytes(pixels: Array) -> Array:
    """As a model's image input takes it: three channels in 0..255."""
    return as_rgb(to_bytes_range(pixels))


def resized(pixels: Array, size: tuple[int, int], method: Image.Resampling) -> Array:
    _check_size(*size, f"The size {shape_text(size)} that the image must be fitted to")
    planes = np.moveaxis(pixels if pixels.dtype == np.uint8 else pixels.astype(np.float32), 2, 0)
    resized = [np.asarray(Image.fromarray(plane).resize(size[::-1], method)) for plane in planes]
    return np.dstack(resized) if resized else np.zeros((*size, 0), pixels.dtype)


def out_of_range(pixels: Array) -> TfExploreError:
    return TfExploreError(
        f"The image's values run from {pixels.min():g} to {pixels.max():g}. Give the photograph as it was before "
        "normalising: 0..255, floats in 0..1, or uint16."
    )
