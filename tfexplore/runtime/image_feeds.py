"""Finds the input that takes an image, and fits one to it."""

from collections.abc import Iterable

import numpy as np
from PIL import Image

from tfexplore.graph import op_types
from tfexplore.graph.graph import Graph
from tfexplore.graph.op_types import Category
from tfexplore.graph.structure import Node
from tfexplore.graph.tensors import Array, numpy_dtype
from tfexplore.samples.axis_order import arranged, layout_of

_USUAL_SIZE = 300  # where the graph does not say


def image_input(graph: Graph, among: Iterable[str] | None = None) -> Node | None:
    inputs = [graph[name] for name in among or graph.inputs if graph[name].op in op_types.PLACEHOLDERS]
    numeric = [node for node in inputs if (node.dtype or "").startswith(("float", "uint8", "qint", "quint"))]
    shaped = [node for node in numeric if node.shape and len(node.shape) in (3, 4)]
    shaped.sort(key=lambda node: not {1, 3} & {*(node.shape or ())[-3::2]})  # those with a photograph's channels first
    is_convolutional = bool(graph.of_category(Category.CONVOLUTION))
    return next(iter(shaped or [node for node in numeric if node.shape is None and is_convolutional]), None)


def pixel_range(entry: Node) -> tuple[float, float] | None:
    """The real values of black and white, where the model's quantisation shows the range that it was calibrated on."""
    readers = [entry.graph[name] for name in entry.consumers]
    node = readers[0] if [reader.op for reader in readers] == ["QUANTIZE"] and not entry.quantization else entry
    if node.quantization is None or (dtype := numpy_dtype(node.dtype or "")) is None:
        return None
    lowest = np.iinfo(dtype).min if dtype.itemsize == 1 else 0  # 16 bits are always symmetric, whatever the range
    black, white = (node.quantization.real(np.array([end])).item() for end in (lowest, np.iinfo(dtype).max))
    return black, white


def as_fed(real: Array, entry: Node) -> Array:
    """Real values in the type that an input takes."""
    dtype = numpy_dtype(entry.dtype or "")
    return entry.quantization.stored(real, dtype) if entry.quantization and dtype else real.astype(dtype)


def fitted_to(pixels: Array, entry: Node) -> Array:
    """Pixels of 0..255 in an input's size, layout and type; and in its range, if it shows one."""
    fitted, ends = arranged_for(pixels, entry), pixel_range(entry)
    return as_fed(np.interp(fitted, (0, 255), ends) if ends else fitted, entry)


def arranged_for(pixels: Array, entry: Node) -> Array:
    shape = entry.shape or (1, _USUAL_SIZE, _USUAL_SIZE, 3)
    layout = "NHW" if len(shape) == 3 and (shape[2] or 0) > 4 and shape[0] in (None, 1) else layout_of(shape)
    sizes = dict(zip(layout, shape, strict=True))
    picture = Image.fromarray(pixels).resize((sizes["W"] or pixels.shape[1], sizes["H"] or pixels.shape[0]))
    fitted = np.atleast_3d(np.asarray(picture.convert("L") if sizes.get("C", 1) == 1 else picture))
    return arranged(fitted, layout, sizes.get("N") or 1)
