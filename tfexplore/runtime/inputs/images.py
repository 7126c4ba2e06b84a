"""Decides which input of a model takes an image, and fits images to it."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from PIL import Image

from tfexplore.errors import Argument, TfExploreError
from tfexplore.graph import op_types
from tfexplore.graph.graph import Graph
from tfexplore.graph.op_types import Category
from tfexplore.graph.structure import Node, Structure
from tfexplore.graph.tensors import Array, Shape, numpy_dtype
from tfexplore.samples.axis_order import layout_of, to_layout
from tfexplore.samples.images import as_rgb_bytes, resized
from tfexplore.samples.sample import Sample
from tfexplore.utils.formatting import shape_text

_DEFAULT_SHAPE = (1, 300, 300, 3)  # This is used when the graph does not record even the rank of its input.
_MAX_ASPECT_RATIO = 32  # Lines of text for OCR reach about 20. Anything longer is probably a signal.


def image_input(graph: Graph) -> Node | None:
    """Return the first of the graph's inputs that takes an image."""
    nodes = (graph[name] for name in graph.inputs)
    return next((node for node in nodes if node.op in op_types.PLACEHOLDERS and takes_image(node)), None)


def takes_image(node: Node) -> bool:
    """Return whether an input takes an RGB or greyscale image, as opposed to audio, tokens or embeddings."""
    dtype = node.dtype or ""
    is_pixel_type = "float" in dtype or dtype.startswith(("uint8", "qint", "quint"))
    if node.shape is None:
        return is_pixel_type and _has_2d_convolution(node.graph)
    if len(node.shape) not in (3, 4):
        return False
    sizes = _axis_sizes(node.shape)
    height, width = sizes["H"], sizes["W"]
    if not is_pixel_type and not (dtype.startswith("int") and sizes.get("C") == 3):
        return False
    if height and width and (min(height, width) == 1 or max(height, width) > _MAX_ASPECT_RATIO * min(height, width)):
        return False
    if len(node.shape) == 4:
        return sizes["C"] in (1, 3, None)
    # A batch of sequences also has three axes: (batch, steps, features).
    if "C" in sizes and (height is None) == (width is None):
        return sizes["C"] in (1, 3)
    is_square = "C" not in sizes and height == width
    return is_square or (sizes.get("C", 1) in (1, 3) and _has_2d_convolution(node.graph))


def _axis_sizes(shape: Shape) -> dict[str, int | None]:
    has_no_channel_axis = len(shape) == 3 and (shape[2] or 0) > 4 and shape[0] in (None, 1)
    return dict(zip("NHW" if has_no_channel_axis else layout_of(shape), shape, strict=True))


def _has_2d_convolution(graph: Structure) -> bool:
    """Return whether a convolution slides along two axes. Conv1D is stored as a Conv2D whose height is 1."""
    shapes = (part[name].shape for part in graph.parts for name in part.of_category(Category.CONVOLUTION))
    return any(shape is None or 1 not in shape[1:-1] for shape in shapes)


def calibrated_range(node: Node) -> tuple[float, float] | None:
    """Return the lowest and highest real value that a quantised input can represent."""
    readers = [node.graph[name] for name in node.consumers]
    if not node.quantization and [reader.op for reader in readers] == ["QUANTIZE"]:
        node = readers[0]
    if node.quantization is None or (dtype := numpy_dtype(node.dtype or "")) is None:
        return None
    low, high = node.quantization.real_range(dtype)
    if not low < high:
        return None
    return (low, high) if dtype.itemsize == 1 else (0.0, high)  # 16-bit quantisation is symmetric whatever the range.


@dataclass(frozen=True)
class ImageInput:
    """An input that takes an image. A height or width of None means that the image keeps its own."""

    name: str
    nodes: list[Node]  # The input's node in each model that is fed the same values.
    layout: str
    batch: int
    height: int | None
    width: int | None
    channels: int
    dtype: np.dtype[np.generic]  # The type of its real values.
    calibrated_range: tuple[float, float] | None

    @classmethod
    def of(cls, name: str, nodes: Iterable[Node]) -> "ImageInput":
        """Describe an input, given its node in each of the models that will be fed the same values."""
        nodes = list(nodes)
        node, sizes = nodes[0], _axis_sizes(most_specific(filter(takes_image, nodes)).shape or _DEFAULT_SHAPE)
        dimensions = sizes.get("N") or 1, sizes["H"], sizes["W"], sizes.get("C", 1) or 3
        dtype = numpy_dtype("float32" if node.quantization else node.dtype or "") or np.dtype("float32")
        value_range = next(filter(None, map(calibrated_range, nodes)), None)
        return cls(name, nodes, "".join(sizes), *dimensions, dtype, value_range)

    @property
    def node(self) -> Node:
        return self.nodes[0]

    def size_in(self, tensor: Array) -> tuple[int, int]:
        """Return the height and width of the image in a value for this input."""
        return tensor.shape[self.layout.index("H")], tensor.shape[self.layout.index("W")]

    def image_in(self, tensor: Array) -> Array:
        """Return the first image in a value for this input, as height × width × channels."""
        image = tensor[0] if "N" in self.layout else tensor
        return np.moveaxis(image, 0, 2) if self.layout.endswith("CHW") else np.atleast_3d(image)

    def pixels_of(self, sample: Sample) -> Array:
        """Return a sample's image as bytes, at the input's size."""
        return self.resize(as_rgb_bytes(sample.loaded().image))

    def resize(self, image: Array) -> Array:
        """Stretch a height × width × channels image to the input's size. RGB bytes become grey if the input is."""
        size = self.height or image.shape[0], self.width or image.shape[1]
        image = image if size == image.shape[:2] else resized(image, size, Image.Resampling.BILINEAR)
        if self.channels == 1 and image.shape[2] == 3 and image.dtype == np.uint8:
            return np.asarray(Image.fromarray(image).convert("L"))[..., None]
        return image

    def arrange(self, image: Array) -> Array:
        """Convert a height × width × channels image to the input's type and layout."""
        if self.dtype.kind in "iu" and not np.array_equal(image, image.astype(self.dtype)):
            problem = f"The input {self.name!r} takes {self.dtype} pixels, which cannot hold the preprocessed values."
            raise TfExploreError(f"{problem} Use ", Argument("preprocess", "0..255"), ".")
        return to_layout(image.astype(self.dtype, copy=False), self.layout, self.batch)

    def adapt(self, values: Array) -> Array:
        """Convert an image that is already preprocessed, in any layout, to the input's size, type and layout."""
        if self.node.quantization and values.dtype == numpy_dtype(self.node.dtype or ""):
            values = self.node.quantization.real(values)
        elif self.calibrated_range and self.node.quantization and values.dtype == np.uint8:
            values = np.interp(values, (0, 255), self.calibrated_range)  # These are raw pixels for an int8 input.
        image = values[0] if values.ndim == 4 or (values.ndim == 3 and len(values) == 1) else values
        image = (
            np.moveaxis(image, 0, 2) if image.ndim == 3 and layout_of(image.shape) == "CHW" else np.atleast_3d(image)
        )
        if values.ndim not in (2, 3, 4) or (image := self.resize(image)).shape[2] != self.channels:
            shapes = f"has the shape {shape_text(values.shape)}, but {self.name!r} takes {shape_text(self.node.shape)}"
            raise TfExploreError(f"The preprocessed image {shapes}. Change the preprocessing to match.")
        return self.arrange(image)


def most_specific(nodes: Iterable[Node]) -> Node:
    """Return the node whose shape has the fewest dynamic dimensions."""
    return min(nodes, key=lambda node: np.inf if node.shape is None else node.shape.count(None))
