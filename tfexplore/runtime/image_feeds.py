"""Finds the input that takes an image, and fits one to it."""

from collections.abc import Iterable

import numpy as np
from PIL import Image

from tfexplore.graph import op_types
from tfexplore.graph.graph import Graph
from tfexplore.graph.op_types import Category
from tfexplore.graph.structure import Node
from tfexplore.graph.tensors import Array
from tfexplore.samples.axis_order import arranged, layout_of

_USUAL_SIZE = 300  # where the graph does not say


def image_input(graph: Graph, among: Iterable[str] | None = None) -> Node | None:
    inputs = [graph[name] for name in among or graph.inputs if graph[name].op in op_types.PLACEHOLDERS]
    numeric = [node for node in inputs if (node.dtype or "").startswith(("float", "uint8"))]
    shaped = [node for node in numeric if node.shape and len(node.shape) in (3, 4)]
    is_convolutional = bool(graph.of_category(Category.CONVOLUTION))
    return next(iter(shaped or [node for node in numeric if node.shape is None and is_convolutional]), None)


def fitted_to(pixels: Array, entry: Node) -> Array:
    shape = entry.shape or (1, _USUAL_SIZE, _USUAL_SIZE, 3)
    layout = "NHW" if len(shape) == 3 and (shape[2] or 0) > 4 and shape[0] in (None, 1) else layout_of(shape)
    sizes = dict(zip(layout, shape, strict=True))
    picture = Image.fromarray(pixels).resize((sizes["W"] or pixels.shape[1], sizes["H"] or pixels.shape[0]))
    fitted = np.atleast_3d(np.asarray(picture.convert("L") if sizes.get("C", 1) == 1 else picture))
    return arranged(fitted, layout, sizes.get("N") or 1).astype(entry.dtype)
