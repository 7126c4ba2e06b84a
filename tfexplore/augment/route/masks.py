"""Tells which other input is the image's mask, whether or not it is treated as it should be."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from tfexplore.augment.route.image_inputs import ImageInput
from tfexplore.augment.route.route import Route
from tfexplore.graph.tensors import Array, Tensor
from tfexplore.program.flow import SINKS
from tfexplore.samples.axis_order import layout_of

_MOST_CLASSES = 64  # in a few examples


def mask_route(image: Route, others: list[Route], examples: Mapping[Tensor, Array]) -> Route | None:
    for route in others:
        is_twin = route.streams & image.streams and route.is_image
        if not (is_twin or _could_be_mask(route.entry, image.entry, examples.get(route.entry.tensor))):
            continue
        if route.entry.shape and image.entry.shape and len(route.entry.shape) < len(image.entry.shape):
            entry = replace(route.entry, layout=layout_of(image.entry.shape).replace("C", ""))
            route = Route(image.flow, entry, route.foreign)
        route.to_its_end().end_apart_from(image)
        if route.streams & image.streams or _end_together(route, image):
            return route
    return None


def holds_classes(entry: ImageInput, example: Array | None) -> bool:
    """As opposed to depths, or the picture that a model should make."""
    if example is None:
        return entry.channels == 1
    values = np.unique(example)
    return len(values) <= _MOST_CLASSES and bool((values == np.rint(values)).all())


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
    if entry.channels == image.channels:  # or it is a second photograph
        return example is not None and holds_classes(entry, example) and len(np.unique(example)) > 1
    return entry.channels == 1 or None not in sizes[-2:]


def _end_together(mask: Route, image: Route) -> bool:
    """Whether one queue or function takes both; in a graph that has neither, they are taken to."""
    program = image.program
    sinks = [op for op in program if op.type in SINKS]
    after_image = program.wiring.downstream(image.pixels)
    shared = (op for op in sinks if op.name in after_image and any(map(mask.has_pixels, op.inputs)))
    return any(shared) or not sinks
