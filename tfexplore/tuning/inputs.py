"""The values that models are tried on."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from PIL import Image

from tfexplore.bundled import examples
from tfexplore.errors import TfExploreError, unknown_name
from tfexplore.graph.structure import Node
from tfexplore.graph.tensors import Array, Tensor
from tfexplore.runtime.image_feeds import arranged_for, pixel_range
from tfexplore.runtime.made_up import declared_shape, made_up
from tfexplore.runtime.session import checked_feeds
from tfexplore.samples.axis_order import layout_of
from tfexplore.samples.images import as_rgb_bytes
from tfexplore.samples.readers import load_samples
from tfexplore.samples.sequence import Samples
from tfexplore.tuning.models import Model
from tfexplore.utils.formatting import listed, number, shape_text

Example: TypeAlias = dict[str, Array]  # real values, by the names of the inputs
Feeding: TypeAlias = Mapping[str, Any] | Sequence[Mapping[str, Any]] | None


def examples_for(
    model: Model, twins: Mapping[str, Node], samples: object, feeds: Feeding, most: int
) -> tuple[list[Example], list[str]]:
    """And notes on what was made up. `twins` are another model's inputs, which may say more of sizes and ranges."""
    listed_feeds = feeds if isinstance(feeds, list | tuple) else [feeds]
    given = [_named(model, twins, checked_feeds(each)) for each in listed_feeds[:most]] or [{}]
    unfed = {name: [model.graph[tensor], *filter(None, [twins.get(name)])] for name, tensor in model.inputs.items()}
    unfed = {name: nodes for name, nodes in unfed.items() if name not in given[0]}
    entry = next((name for name, nodes in unfed.items() if any(map(_takes_photographs, nodes))), None)
    if entry is None and samples is not None:
        raise TfExploreError(f"{model.graph.name} has no input left that takes an image. Give its values as feeds=.")
    notes, images = [], list[Example]([{}])
    if entry is not None:
        pictures, note = _pictures(
            unfed.pop(entry), load_samples(examples.boxes if samples is None else samples)[:most]
        )
        images = [{entry: picture} for picture in pictures]
        notes += [note] if samples is not None else ["The inputs are made up: they are the bundled photographs.", note]
    rest = {name: _made_up(model, name, nodes) for name, nodes in unfed.items()}
    if rest:
        notes.append(f"Made up the input {listed([f'{name} ({shape_text(v.shape)})' for name, v in rest.items()])}.")
    count = max(len(given), len(images))
    return [rest | images[index % len(images)] | given[index % len(given)] for index in range(count)], notes


def _named(model: Model, twins: Mapping[str, Node], feeds: Mapping[str, Any]) -> Example:
    def own_name(name: str) -> str:
        for key, tensor in model.inputs.items():
            nodes = (model.graph[tensor], *filter(None, [twins.get(key)]))
            if name == key or any(_means(name, node) for node in nodes):
                return key
        raise unknown_name("input", name, model.inputs)

    return {own_name(name): np.asarray(value) for name, value in feeds.items()}


def _means(name: str, node: Node) -> bool:
    return (name in node.graph or Tensor.named(name).node in node.graph) and node.graph[name].name == node.name


def _takes_photographs(node: Node) -> bool:
    shape = node.shape or ()
    return (
        len(shape) in (3, 4)
        and node.dtype != "string"
        and dict(zip(layout_of(shape), shape, strict=True))["C"] in (1, 3)
    )


def _pictures(nodes: list[Node], samples: Samples) -> tuple[list[Array], str]:
    """All of one size, since a converted model has only one."""
    sized = min(filter(_takes_photographs, nodes), key=lambda node: (node.shape or ()).count(None))
    ends = next(filter(None, map(pixel_range, nodes)), None)
    pixels = [as_rgb_bytes(sample.loaded().image) for sample in samples]
    if None in (sized.shape or ())[-3:]:
        pixels = [np.asarray(Image.fromarray(each).resize(pixels[0].shape[1::-1])) for each in pixels]
    fitted = [arranged_for(each, sized) for each in pixels]
    black, white = ends or (0, 255)
    note = f"Pixels go in as {number(black)} to {number(white)}. For another scaling, give feeds=."
    return [np.interp(each, (0, 255), ends).astype(np.float32) if ends else each for each in fitted], note


def _made_up(model: Model, name: str, nodes: list[Node]) -> Array:
    node = min(nodes, key=lambda each: math.inf if each.shape is None else each.shape.count(None))
    if (shape := declared_shape(node)) is None or None in shape:
        raise TfExploreError(
            f"{model.graph.name} does not give the shape of {name!r} ({shape_text(node.shape)}). Give it in feeds=."
        )
    value = made_up(node, shape)
    return node.quantization.real(value) if node.quantization else value
