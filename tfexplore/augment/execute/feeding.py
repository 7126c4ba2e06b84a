"""Converts a sample to the values of all of a pipeline's inputs."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np
from PIL import Image

from tfexplore.augment.annotations import ANNOTATION_TYPES, annotations_of
from tfexplore.augment.annotations.feed import Feed, Trackings
from tfexplore.augment.execute.fitting import as_jpeg, fit_image
from tfexplore.augment.model import Plan, Port
from tfexplore.graph.tensors import Array, numpy_dtype
from tfexplore.samples.axis_order import to_layout
from tfexplore.samples.images import resized
from tfexplore.samples.sample import Sample
from tfexplore.utils.formatting import format_count

_MAX_BATCH = 4096
MIXING_BATCH = 4  # The batch size for mixing steps if the dimension is dynamic. A mosaic needs four images.


def feed_for(plan: Plan, sample: Sample, trackings: Trackings, partners: Sequence[Sample] = ()) -> Feed:
    """Return the feed for a loaded sample. `partners` fill the batch, and any inputs that are mixed with the image."""
    batch = plan.image.length("N") or (MIXING_BATCH if partners and not plan.partners else 1)
    feed = Feed(plan, sample, *fit_image(plan, sample), trackings, min(batch, _MAX_BATCH))
    _feed_images(feed, plan, partners)
    for name, annotation in annotations_of(plan).items():
        annotation.feed(feed)
        feed.notes += feed.tracking(name).notes
    if plan.labels:
        _feed_labels(feed, plan.labels)
    for name in (each.name for each in ANNOTATION_TYPES):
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
            feed.tensors[each.entry] = np.array(as_jpeg(feed.image), object)
        return
    others = cycle([_fitted_partner(partner, feed) for partner in partners] or [feed.image])
    for each in plan.partners:
        feed.tensors[each.entry] = to_layout(next(others), port.layout, feed.batch)
    images = feed.tensors[port.entry] = to_layout(feed.image, port.layout, feed.batch)
    forms = []
    if "N" in port.layout:
        partners_fill_batch = partners and not plan.partners
        forms.append(
            f"in a batch of {format_count(feed.batch, 'image', 'images' if partners_fill_batch else 'copies')}"
        )
        for index in range(1, feed.batch) if partners_fill_batch else ():
            images[index] = to_layout(next(others), port.layout, 1)[0]
    if port.layout.endswith("CHW"):
        forms.append("with its channels first")
    if forms:
        feed.notes.append(f"The graph receives the image {', '.join(forms)}.")


def _fitted_partner(partner: Sample, feed: Feed) -> Array:
    """Return the partner's pixels in the size and value range of the main image, so that the two can be mixed."""
    pixels, white, _ = fit_image(feed.plan, partner)
    pixels = resized(pixels, (feed.image.shape[0], feed.image.shape[1]), Image.Resampling.BILINEAR)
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
