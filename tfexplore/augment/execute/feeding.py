"""Fits a sample to what a pipeline's inputs demand, and says what that took."""

import io
from dataclasses import dataclass, field

import numpy as np
from PIL import Image

from tfexplore.augment.model import Plan, Port
from tfexplore.errors import TfExploreError
from tfexplore.graph import op_types
from tfexplore.graph.tensors import Array, Tensor, numpy_dtype
from tfexplore.samples.axis_order import arranged
from tfexplore.samples.box_formats import USUAL, BoxFormat
from tfexplore.samples.images import to_bytes_range
from tfexplore.samples.sample import Sample
from tfexplore.wording import counted

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_LARGEST_BATCH = 4096


@dataclass
class Feed:
    sample: Sample  # loaded
    image: Array  # height × width × channels, as the graph gets it
    white: float
    tensors: dict[Tensor, Array] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    masks: Array | None = None
    feeds_labels: bool = False
    box_format: BoxFormat = USUAL


def feed_for(plan: Plan, sample: Sample, box_format: BoxFormat = USUAL) -> Feed:
    """`sample` must be loaded."""
    feed = _fit_image(plan, sample)
    _feed_image(feed, plan.image)
    box_count = _feed_boxes(feed, plan, plan.boxes, box_format) if plan.boxes else 0
    if plan.labels:
        _feed_labels(feed, plan, plan.labels, box_count)
    if plan.masks:
        _feed_masks(feed, plan, plan.masks)
    for name, given, taken in (("boxes", sample.boxes, plan.boxes), ("masks", sample.masks, plan.masks)):
        if given is not None and not taken:
            feed.notes.append(f"This pipeline does not carry {name}, so the result has none.")
    for port in plan.partners:
        feed.tensors[port.entry] = feed.tensors[plan.image.entry]
    for port in plan.stand_ins:
        feed.tensors[port.entry] = _stand_in(port)
    return feed


def stacks_masks(plan: Plan) -> bool:
    """Whether masks enter as one plane for each box, rather than as an image's channels."""
    if not plan.masks or not plan.boxes or plan.masks.layout != "HWC":
        return False
    return not plan.masks.shape or plan.masks.shape[0] is None


def _declared(port: Port, axis: str) -> int | None:
    """The length that the graph demands of an axis, if any."""
    if axis == "C" and axis not in port.layout:
        return 1
    return dict(zip(port.layout, port.shape or (), strict=False)).get(axis)


def _declared_size(port: Port, pixels: Array) -> tuple[int, int]:
    return _declared(port, "H") or pixels.shape[0], _declared(port, "W") or pixels.shape[1]


def _batch(port: Port) -> int:
    return min(_declared(port, "N") or 1, _LARGEST_BATCH)


def _fit_image(plan: Plan, sample: Sample) -> Feed:
    port, pixels, notes = plan.image, sample.image, []
    if port.dtype.startswith("float") and pixels.dtype.kind == "f":
        white = 1.0 if pixels.max() <= 1 else 255.0
    else:
        white = plan.white
        pixels = to_bytes_range(pixels)
    size = _declared_size(port, pixels)
    if size != pixels.shape[:2]:
        notes.append(f"The graph takes {size[0]}×{size[1]} images, so this one was resized to fit.")
        pixels = _resized(pixels, size, Image.Resampling.BILINEAR)
    if (channels := _declared(port, "C") or 3) != 3:
        notes.append(f"The graph takes {channels}-channel images, so this one was converted.")
        pixels = _with_channels(pixels, channels)
    if pixels.dtype == np.uint8 and white != 255:
        pixels = pixels.astype(np.float32) * np.float32(white / 255)
    if port.dtype != "string":
        pixels = pixels.astype(port.dtype, copy=False)
    return Feed(sample, pixels, white, notes=notes)


def _with_channels(pixels: Array, count: int) -> Array:
    """Fewer than three channels are all grey; more than three are the colours and then grey."""
    grey = pixels @ _LUMA
    if pixels.dtype == np.uint8:
        grey = np.rint(grey)
    greys = np.repeat(grey[..., None].astype(pixels.dtype), count, axis=2)
    return greys if count < 3 else np.dstack([pixels, greys[..., 3:]])


def _feed_image(feed: Feed, port: Port) -> None:
    batch = _batch(port)
    feed.tensors[port.entry] = _as_jpeg(feed) if port.dtype == "string" else arranged(feed.image, port.layout, batch)
    forms = []
    if "N" in port.layout:
        forms.append(f"a batch of {counted(batch, 'image', 'copies')}")
    if port.layout.endswith("CHW"):
        forms.append("channels first")
    if forms:
        feed.notes.append(f"The graph takes the image as {', '.join(forms)}.")


def _resized(pixels: Array, size: tuple[int, int], method: Image.Resampling) -> Array:
    if size[0] * size[1] > 2**26:
        raise TfExploreError(f"The graph declares {size[0]}×{size[1]} images, which is too large. Give image=.")
    planes = np.moveaxis(pixels if pixels.dtype == np.uint8 else pixels.astype(np.float32), 2, 0)
    resized = [np.asarray(Image.fromarray(plane).resize(size[::-1], method)) for plane in planes]
    return np.dstack(resized) if resized else np.zeros((*size, 0), pixels.dtype)


def _as_jpeg(feed: Feed) -> Array:
    feed.notes.append("The graph crops while it decodes a JPEG, so the image was encoded at quality 100.")
    encoded = io.BytesIO()
    Image.fromarray(feed.image).save(encoded, "JPEG", quality=100, subsampling=0)
    return np.array(encoded.getvalue(), object)


def _feed_boxes(feed: Feed, plan: Plan, port: Port, box_format: BoxFormat) -> int:
    """Gives how many there are, before any padding."""
    boxes = _boxes(plan, feed)
    feed.box_format = box_format
    feed.tensors[port.entry] = _rows(box_format.written(boxes, feed.image.shape[:2]), port, 2, _batch(plan.image))
    if box_format != USUAL:
        feed.notes.append(f"The graph flips boxes as if they were {box_format}, so they are converted both ways.")
    return len(boxes)


def _boxes(plan: Plan, feed: Feed) -> Array:
    boxes: Array = np.zeros((0, 4)) if feed.sample.boxes is None else feed.sample.boxes
    if len(boxes) or not (searches := [op for op in plan.program if op.type in op_types.CROP_SEARCHES]):
        return boxes
    feed.notes.append(
        "This image has no boxes, so a crop that must cover part of a box covers that part of the whole image. "
        "Give boxes=, or a data set with annotations, to see the crops of training."
    )
    return boxes if all(op.attr("use_image_if_no_bounding_boxes") for op in searches) else np.array([[0, 0, 1, 1]])


def _rows(rows: Array, port: Port, rank: int, batch: int) -> Array:
    """Boxes or labels, padded to a fixed count and batched if the graph wants that."""
    shape = port.shape or ()
    if len(shape) >= rank and (count := shape[-rank]) is not None:
        if count < len(rows):
            raise TfExploreError(f"The graph takes at most {count} boxes, and the sample has {len(rows)}. Give fewer.")
        rows = np.concatenate([rows, np.zeros((count - len(rows), *rows.shape[1:]))])
    if len(shape) > rank:
        rows = np.stack([rows] * (shape[0] or batch))
    return rows.astype(port.dtype)


def _feed_labels(feed: Feed, plan: Plan, port: Port, count: int) -> None:
    """Only integers go through the graph. Other labels follow their boxes outside it."""
    labels = feed.sample.labels
    feed.feeds_labels = labels is not None and labels.dtype.kind in "iu"
    if plan.boxes:
        feed.feeds_labels &= feed.sample.boxes is not None and np.shape(labels) == (count,)
        rows = labels if feed.feeds_labels else np.ones(count)
        feed.tensors[port.entry] = _rows(rows, port, 1, _batch(plan.image))
    else:
        feed.feeds_labels &= np.size(labels) == 1
        feed.tensors[port.entry] = _stand_in(port) * (labels.item() if feed.feeds_labels else 1)


def _feed_masks(feed: Feed, plan: Plan, port: Port) -> None:
    stacked = stacks_masks(plan)
    if stacked and plan.boxes:
        size, wanted = (feed.image.shape[0], feed.image.shape[1]), None
        blank_planes = len(feed.tensors[plan.boxes.entry])
    else:
        size, wanted = _declared_size(port, feed.image), _declared(port, "C")
        blank_planes = wanted or 1
    if feed.sample.masks is None:
        planes = np.zeros((*size, blank_planes))
    else:
        planes = _resized(np.moveaxis(feed.sample.masks, 0, 2), size, Image.Resampling.NEAREST)
        feed.masks = np.moveaxis(planes, 2, 0).astype(port.dtype)
    if wanted and planes.shape[2] != wanted:
        if planes.shape[2] != 1:
            raise TfExploreError(
                f"The graph takes masks of {wanted} channels, not {planes.shape[2]}. Give {wanted}, or 1."
            )
        planes = np.repeat(planes, wanted, axis=2)
    planes = np.moveaxis(planes, 2, 0) if stacked else arranged(planes, port.layout, _batch(port))
    feed.tensors[port.entry] = planes.astype(port.dtype)


def _stand_in(port: Port) -> Array:
    shape = tuple(min(size or 1, _LARGEST_BATCH) for size in port.shape or ())[:4]
    return np.full(shape, b"" if port.dtype == "string" else 1, numpy_dtype(port.dtype))
