"""Converts a sample to the values of all of a pipeline's inputs, with a note for each change to its image."""

import io
from collections.abc import Sequence
from contextlib import suppress
from itertools import cycle

import numpy as np
from PIL import Image

from tfexplore.augment.annotations import FIELD_TYPES, annotations_of
from tfexplore.augment.annotations.feed import Feed, Trackings
from tfexplore.augment.model import Plan, Port
from tfexplore.graph.tensors import Array, numpy_dtype
from tfexplore.program.program import Op
from tfexplore.runtime.tensorflow import kernels
from tfexplore.samples.axis_order import to_layout
from tfexplore.samples.images import as_rgb, resized, to_uint8
from tfexplore.samples.sample import Sample
from tfexplore.utils.formatting import format_count

_MAX_BATCH = 4096
MIXING_BATCH = 4  # The batch size for mixing steps if the dimension is dynamic. A mosaic needs four images.
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


def feed_for(plan: Plan, sample: Sample, trackings: Trackings, partners: Sequence[Sample] = ()) -> Feed:
    """Return the feed for a loaded sample. `partners` fill the batch, and any inputs that are mixed with the image."""
    batch = plan.image.length("N") or (MIXING_BATCH if partners and not plan.partners else 1)
    feed = Feed(plan, sample, *_fit_image(plan, sample), trackings, min(batch, _MAX_BATCH))
    _feed_images(feed, plan, partners)
    for name, annotation in annotations_of(plan).items():
        annotation.feed(feed)
        feed.notes += feed.tracking(name).notes
    if plan.labels:
        _feed_labels(feed, plan.labels)
    for name in (each.name for each in FIELD_TYPES):
        if getattr(sample, name) is not None and not feed.tracking(name).sources:
            feed.notes.append(f"This pipeline has no input for {name}, so its result has no {name}.")
    for port in plan.missing_inputs:
        if port.is_ragged:
            feed.add_rows(port, np.ones(feed.object_count))
        else:
            feed.tensors[port.entry] = _synthetic_value(port, feed.object_count if len(port.shape or ()) == 1 else 1)
    return feed


def _feed_images(feed: Feed, plan: Plan, partners: Sequence[Sample]) -> None:
    port = plan.image
    if port.dtype == "string":
        feed.notes.append("The graph crops while it decodes a JPEG, so the image was encoded as a JPEG of quality 100.")
        for each in (port, *plan.partners):
            feed.tensors[each.entry] = np.array(_as_jpeg(feed.image), object)
        return
    others = cycle([_fitted_partner(partner, feed) for partner in partners] or [feed.image])
    for each in plan.partners:
        feed.tensors[each.entry] = to_layout(next(others), port.layout, feed.batch)
    images = feed.tensors[port.entry] = to_layout(feed.image, port.layout, feed.batch)
    forms = []
    if "N" in port.layout:
        partners_fill_batch = partners and not plan.partners
        plural = "images" if partners_fill_batch else "copies"
        forms.append(f"in a batch of {format_count(feed.batch, 'image', plural)}")
        for index in range(1, feed.batch) if partners_fill_batch else ():
            images[index] = to_layout(next(others), port.layout, 1)[0]
    if port.layout.endswith("CHW"):
        forms.append("with its channels first")
    if forms:
        feed.notes.append(f"The graph receives the image {', '.join(forms)}.")


def _fitted_partner(partner: Sample, feed: Feed) -> Array:
    """Return the partner's pixels in the size and value range of the main image, so that the two can be mixed."""
    pixels, white, _ = _fit_image(feed.plan, partner)
    pixels = resized(pixels, feed.image.shape[:2], Image.Resampling.BILINEAR)
    return np.asarray(pixels * (feed.white / white), feed.image.dtype)


def _feed_labels(feed: Feed, port: Port) -> None:
    """Feed the labels if they are integers. Other labels are matched to their boxes outside the graph."""
    labels = feed.sample.labels
    feed.feeds_labels = labels is not None and labels.dtype.kind in "iu"
    if feed.plan.boxes:
        feed.feeds_labels &= feed.sample.boxes is not None and np.shape(labels) == (feed.object_count,)
        feed.add_rows(port, labels if feed.feeds_labels else np.ones(feed.object_count))
    else:
        feed.feeds_labels &= np.size(labels) == 1
        feed.tensors[port.entry] = _synthetic_value(port) * (labels.item() if feed.feeds_labels else 1)


def _synthetic_value(port: Port, dynamic_size: int = 1) -> Array:
    shape = tuple(min(size or max(dynamic_size, 1), _MAX_BATCH) for size in port.shape or ())[:4]
    return np.full(shape, b"" if port.dtype == "string" else 1, numpy_dtype(port.dtype))


def _fit_image(plan: Plan, sample: Sample) -> tuple[Array, float, list[str]]:
    """Return a loaded sample's pixels as the plan's input requires, the value of white, and a note per change."""
    port, pixels = plan.image, sample.image
    notes: list[str] = []
    if plan.decoder:
        pixels, white = _decoded(plan.decoder, sample), plan.white
    elif port.dtype.startswith("float") and pixels.dtype.kind == "f":
        white = 1.0 if pixels.max() <= 1 else 255.0
    else:
        pixels, white = to_uint8(pixels), plan.white
    # A dynamic dimension gets 3 channels, unless the image has more channels than RGBA.
    channels = port.length("C") or (pixels.shape[2] if pixels.shape[2] > 4 else 3)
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
    return pixels if port.dtype == "string" else pixels.astype(port.dtype, copy=False), white, notes


def _decoded(decoder: Op, sample: Sample) -> Array:
    """Decode the sample's file with the graph's own decoder. If that is not possible, encode its pixels first."""
    pixels = to_uint8(sample.image)
    is_scaled = decoder.attr("ratio", 1) != 1  # Only JPEG decoders can scale.
    decode = kernels.kernel(decoder)
    if sample.encoded and (sample.encoded.startswith(b"\xff\xd8") or not is_scaled):
        with suppress(*kernels.KERNEL_ERRORS):
            if (decoded := decode([kernels.constant(sample.encoded)])[0].numpy()).ndim == 3:
                return np.asarray(decoded)
    file = _as_jpeg(as_rgb(pixels)) if is_scaled else _as_png(pixels if pixels.shape[2] == 4 else as_rgb(pixels))
    try:
        return np.asarray(decode([kernels.constant(file)])[0])
    except kernels.KERNEL_ERRORS:  # The decoder accepts only a format other than JPEG and PNG.
        return as_rgb(pixels)


def _as_jpeg(pixels: Array) -> bytes:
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
