"""Proposes which input is the image's mask, or a second image that is its target."""

from dataclasses import replace

import numpy as np

from tfexplore.augment.annotations.base import Search
from tfexplore.augment.route.image_inputs import ImageInput
from tfexplore.augment.route.route import Route
from tfexplore.graph import op_types
from tfexplore.graph.tensors import Array
from tfexplore.program.flow import SINKS
from tfexplore.samples.axis_order import layout_of

_MAX_CLASSES = 64  # A class mask has at most this many distinct values. A photograph has more.


def mask_route(search: Search) -> Route | None:
    """Return the route of the input that is the image's mask, whether or not the graph augments it correctly."""
    image = search.side_inputs.route
    for route in (route for route in search.other_images if route.entry.tensor not in search.taken):
        is_augmented_alike = route.streams & image.streams and route.is_image
        example = search.examples.get(route.entry.tensor)
        is_only_other = search.are_paired and len(search.side_inputs.outputs) == 2 and route.entry.channels == 3
        is_unpaired = not search.are_paired and route.entry.channels == 3 and route.is_augmentation  # as in CycleGAN
        if is_unpaired and not is_augmented_alike:
            continue
        if not (is_augmented_alike or is_only_other or _could_be_mask(route.entry, image.entry, example)):
            continue
        if route.entry.shape and image.entry.shape and len(route.entry.shape) < len(image.entry.shape):
            entry = replace(route.entry, layout=layout_of(image.entry.shape).replace("C", ""))
            route = Route(image.flow, entry, route.foreign)
        route.extend_to_output().end_at_other_output(image)
        if route.streams & image.streams or _share_a_sink(route, image):
            return route
    return None


def holds_classes(entry: ImageInput, example: Array | None) -> bool:
    """Return whether the input holds class numbers, rather than depths or a target image."""
    if example is None:
        return entry.channels == 1
    values = np.unique(example)
    return len(values) <= _MAX_CLASSES and bool((values == np.rint(values)).all())


def _could_be_mask(entry: ImageInput, image: ImageInput, example: Array | None) -> bool:
    if not entry.shape or not image.shape or len(image.shape) < 3:
        return False
    layout = layout_of(image.shape)
    sizes = tuple(size for axis, size in zip(layout, image.shape, strict=True) if axis != "C")
    if entry.shape == sizes:
        return True
    if len(entry.shape) != len(layout):
        return False
    own_sizes = tuple(size for axis, size in zip(layout, entry.shape, strict=True) if axis != "C")
    if own_sizes != sizes:
        return False
    if entry.channels == image.channels:  # Only the values distinguish this from a second photograph.
        return example is not None and holds_classes(entry, example) and len(np.unique(example)) > 1
    return entry.channels == 1 or None not in sizes[-2:]


def _share_a_sink(mask: Route, image: Route) -> bool:
    """Return whether the mask and the image reach the same queue or function output, or the graph has neither."""
    sinks = [op for op in image.program if op.type in SINKS]
    after_image = image.program.wiring.downstream(image.pixels)
    return not sinks or any(op.name in after_image and any(map(mask.has_pixels, op.inputs)) for op in sinks)


def is_target(route: Route, search: Search) -> bool:
    """Return whether the route carries a second photograph, rather than a mask that is stored as an RGB image."""
    image = search.side_inputs.route
    own, other = (search.examples.get(each.entry.tensor) for each in (route, image))
    if route.entry.channels != 3 or (
        own is not None and holds_classes(route.entry, own) and not holds_classes(image.entry, other)
    ):
        return False
    is_nearest, is_image_nearest = (
        any(op.type == "ResizeNearestNeighbor" for op in each.ops) for each in (route, image)
    )
    is_image_resized = any(op.type in op_types.RESIZES for op in image.ops)
    becomes_classes = any(op.type in op_types.REDUCTIONS or op.attr("DstT", "").startswith("int") for op in route.ops)
    return not (becomes_classes or (is_nearest and is_image_resized and not is_image_nearest))
