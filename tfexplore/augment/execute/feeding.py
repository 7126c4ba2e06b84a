"""Makes the values of all of a pipeline's inputs from a sample."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import cycle

import numpy as np
from PIL import Image

from tfexplore.augment.execute.fitting import as_jpeg, declared, declared_size, fit_image
from tfexplore.augment.execute.tracking import Tracking
from tfexplore.augment.model import BoxPlan, Plan, Port
from tfexplore.augment.pixel_encoding import PixelEncoding
from tfexplore.errors import TfExploreError
from tfexplore.graph import op_types
from tfexplore.graph.tensors import Array, Tensor, numpy_dtype
from tfexplore.samples.axis_order import arranged
from tfexplore.samples.images import resized
from tfexplore.samples.sample import Sample
from tfexplore.utils.formatting import counted

_LARGEST_BATCH = 4096
MIXING_BATCH = 4  # where the graph leaves the size open: enough for a mosaic


@dataclass
class Feed:
    sample: Sample  # loaded
    image: Array  # height × width × channels, as the graph gets it
    white: float
    notes: list[str]
    tracking: Tracking
    batch: int
    tensors: dict[Tensor, Array] = field(default_factory=dict)
    box_count: int = 0  # before any padding
    box_rows: int = 0  # and after
    masks: Array | None = None
    feeds_labels: bool = False
    batch_mates: list[dict[str, Array | None]] = field(default_factory=list)  # what other samples bring to each batch()
    encodings: dict[tuple[str, PixelEncoding], PixelEncoding] = field(default_factory=dict)  # already fitted

    @cached_property
    def encoding(self) -> PixelEncoding:
        return PixelEncoding(white=np.full(1, self.white))


def feed_for(plan: Plan, sample: Sample, tracking: Tracking, partners: Sequence[Sample] = ()) -> Feed:
    """The samples must be loaded. `partners` fill the batch, and any other inputs that are mixed with the image."""
    batch = declared(plan.image, "N") or (MIXING_BATCH if partners and not plan.partners else 1)
    feed = Feed(sample, *fit_image(plan, sample), tracking, min(batch, _LARGEST_BATCH))
    _feed_images(feed, plan, partners)
    if plan.boxes and plan.box_plan:
        _feed_boxes(feed, plan, plan.boxes, plan.box_plan)
    if plan.labels:
        _feed_labels(feed, plan, plan.labels)
    if plan.masks:
        _feed_masks(feed, plan, plan.masks)
    for name, given, taken in (("boxes", sample.boxes, tracking.boxes), ("masks", sample.masks, plan.masks)):
        if given is not None and not taken:
            feed.notes.append(f"This pipeline does not carry {name}, so the result has none.")
    for port in plan.stand_ins:
        if port.is_ragged:
            _feed_rows(feed, plan, port, np.ones(feed.box_count))
        else:
            feed.tensors[port.entry] = _stand_in(port, feed.box_count if len(port.shape or ()) == 1 else 1)
    return feed


def stacks_masks(plan: Plan) -> bool:
    """Whether masks enter as one plane for each box, rather than as an image's channels."""
    if not plan.masks or not plan.boxes or plan.masks.layout != "HWC":
        return False
    return not plan.masks.shape or plan.masks.shape[0] is None


def _feed_images(feed: Feed, plan: Plan, partners: Sequence[Sample]) -> None:
    port = plan.image
    if port.dtype == "string":
        feed.notes.append("The graph crops while it decodes a JPEG, so the image was encoded at quality 100.")
        for each in (port, *plan.partners):
            feed.tensors[each.entry] = np.array(as_jpeg(feed.image), object)
        return
    others = cycle([_like_the_image(partner, feed, plan) for partner in partners] or [feed.image])
    for each in plan.partners:
        feed.tensors[each.entry] = arranged(next(others), port.layout, feed.batch)
    images = feed.tensors[port.entry] = arranged(feed.image, port.layout, feed.batch)
    forms = []
    if "N" in port.layout:
        mates = "images" if partners and not plan.partners else "copies"
        forms.append(f"a batch of {counted(feed.batch, 'image', mates)}")
        for index in range(1, feed.batch) if partners and not plan.partners else ():
            images[index] = arranged(next(others), port.layout, 1)[0]
    if port.layout.endswith("CHW"):
        forms.append("channels first")
    if forms:
        feed.notes.append(f"The graph takes the image as {', '.join(forms)}.")


def _like_the_image(partner: Sample, feed: Feed, plan: Plan) -> Array:
    """In the same size and range, as images that are mixed must be."""
    pixels, white, _ = fit_image(plan, partner)
    pixels = resized(pixels, (feed.image.shape[0], feed.image.shape[1]), Image.Resampling.BILINEAR)
    return np.asarray(pixels * (feed.white / white), feed.image.dtype)


def _feed_boxes(feed: Feed, plan: Plan, port: Port, box_plan: BoxPlan) -> None:
    boxes = _boxes(plan, feed)
    rows = feed.tracking.box_format.written(boxes, feed.image.shape[:2])
    if port.dtype.startswith("int"):
        rows = np.rint(rows)
    width = (port.shape or (4,))[-1] or 4
    rows = np.pad(rows, [(0, 0), (0, max(0, width - 4))], constant_values=1)  # a class, and a weight
    if box_plan.is_single:
        if len(rows) > 1 and feed.tracking.boxes:
            feed.notes.append("The graph takes one box for each image, so only the first is followed.")
        row = rows[0] if len(rows) else np.zeros(width)
        feed.tensors[port.entry] = np.resize(row, (feed.batch, width)[-len(port.shape or ()) :]).astype(port.dtype)
        feed.box_count, feed.box_rows = min(1, len(rows)), 1
    else:
        feed.box_count, feed.box_rows = len(rows), _feed_rows(feed, plan, port, rows)
    if feed.sample.boxes is not None:
        feed.notes += feed.tracking.box_notes


def _boxes(plan: Plan, feed: Feed) -> Array:
    boxes: Array = np.zeros((0, 4)) if feed.sample.boxes is None else feed.sample.boxes
    if len(boxes) or not (searches := [op for op in plan.program if op.type in op_types.CROP_SEARCHES]):
        return boxes
    feed.notes.append(
        "This image has no boxes, so a crop that must cover part of a box covers that part of the whole image. "
        "Give boxes=, or a data set with annotations, to see the crops of training."
    )
    return boxes if all(op.attr("use_image_if_no_bounding_boxes") for op in searches) else np.array([[0, 0, 1, 1]])


def _feed_rows(feed: Feed, plan: Plan, port: Port, rows: Array) -> int:
    """Boxes or labels: padded to a fixed count, batched and made ragged as the graph wants. Gives that count."""
    shape, rank = port.shape or (), rows.ndim
    if len(shape) >= rank and (count := shape[-rank]) is not None:
        if count < len(rows):
            raise TfExploreError(f"The graph takes at most {count} boxes, and the sample has {len(rows)}. Give fewer.")
        # Python libraries refuse a box with no area, so they get the last one again.
        padding = rows[-1] if plan.runs_python and len(rows) else np.zeros(rows.shape[1:])
        rows = np.concatenate([rows, np.broadcast_to(padding, (count - len(rows), *rows.shape[1:]))])
    dense = rows.astype(port.dtype) if port.dtype != "string" else np.full(rows.shape, b"", object)
    if len(shape) > rank:
        dense = np.stack([dense] * (shape[0] or feed.batch))
    elif not shape and "N" in plan.image.layout and port.is_ragged:
        dense = np.stack([dense] * feed.batch)
    for axis in range(min(port.ragged_rank, dense.ndim - 1)):
        row_splits = np.arange(math.prod(dense.shape[: axis + 1]) + 1) * dense.shape[axis + 1]
        feed.tensors[Tensor(port.entry.node, axis)] = row_splits
    feed.tensors[port.entry] = dense.reshape(-1, *dense.shape[port.ragged_rank + 1 :]) if port.ragged_rank else dense
    return len(rows)


def _feed_labels(feed: Feed, plan: Plan, port: Port) -> None:
    """Only integers go through the graph. Other labels follow their boxes outside it."""
    labels = feed.sample.labels
    feed.feeds_labels = labels is not None and labels.dtype.kind in "iu"
    if plan.boxes:
        feed.feeds_labels &= feed.sample.boxes is not None and np.shape(labels) == (feed.box_count,)
        _feed_rows(feed, plan, port, labels if feed.feeds_labels else np.ones(feed.box_count))
    else:
        feed.feeds_labels &= np.size(labels) == 1
        feed.tensors[port.entry] = _stand_in(port) * (labels.item() if feed.feeds_labels else 1)


def _feed_masks(feed: Feed, plan: Plan, port: Port) -> None:
    stacked = stacks_masks(plan)
    if stacked and plan.boxes:
        size, wanted = (feed.image.shape[0], feed.image.shape[1]), None
        blank_planes = len(feed.tensors[plan.boxes.entry])
    else:
        size, wanted = declared_size(port, feed.image), declared(port, "C")
        blank_planes = wanted or 1
    if feed.sample.masks is None:
        planes = np.zeros((*size, blank_planes))
    else:
        planes = resized(np.moveaxis(feed.sample.masks, 0, 2), size, Image.Resampling.NEAREST)
        if wanted == 1 < planes.shape[2]:
            planes = np.where(planes.any(axis=2), planes.argmax(axis=2) % 255 + 1, 0)[..., None]
            feed.notes.append("The graph takes one mask, so the objects' masks were merged, and numbered from 1.")
        feed.masks = np.moveaxis(planes, 2, 0).astype(port.dtype)
    if wanted and planes.shape[2] != wanted:
        if planes.shape[2] != 1:
            raise TfExploreError(
                f"The graph takes masks of {wanted} channels, not {planes.shape[2]}. Give {wanted}, or 1."
            )
        planes = np.repeat(planes, wanted, axis=2)
    planes = np.moveaxis(planes, 2, 0) if stacked else arranged(planes, port.layout, declared(port, "N") or feed.batch)
    feed.tensors[port.entry] = planes.astype(port.dtype)


def _stand_in(port: Port, open_size: int = 1) -> Array:
    shape = tuple(min(size or max(open_size, 1), _LARGEST_BATCH) for size in port.shape or ())[:4]
    return np.full(shape, b"" if port.dtype == "string" else 1, numpy_dtype(port.dtype))
