"""Generates values for the inputs that the user does not provide."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from tfexplore import limits
from tfexplore.errors import Argument, TfExploreError
from tfexplore.graph.structure import Node
from tfexplore.graph.tensors import Array, Shape, element_count, numpy_dtype
from tfexplore.utils.formatting import format_list, shape_text


class UnknownShapeError(TfExploreError):
    """Raised when synthetic values are needed for inputs whose shapes are not fully known."""

    def __init__(self, nodes: list[Node], accepts_shapes: bool) -> None:
        self.names = [node.name for node in nodes]
        inputs = format_list([f"{node.name!r} ({shape_text(node.shape)})" for node in nodes], 6)
        example = {self.names[0]: tuple(size or 224 for size in _default_shape(nodes[0]) or (1, 224, 224, 3))}
        alternative = [", or their shapes, as in ", Argument("shapes", example)] if accepts_shapes else []
        problem = f"{nodes[0].graph.name} does not record the full shape of the inputs {inputs}."
        super().__init__(f"{problem} Provide their values with ", Argument("feeds"), *alternative, ".")


def synthetic_values(nodes: Mapping[str, Node], shapes: Mapping[str, Sequence[int]] | None) -> dict[str, Array]:
    """Return real values for each input. `shapes` is keyed by node name, and is None if the caller takes none."""
    given = {name: checked_shape(name, shape) for name, shape in (shapes or {}).items()}
    chosen = {name: given.get(node.name, _default_shape(node)) for name, node in nodes.items()}
    if unknown := [node for name, node in nodes.items() if element_count(chosen[name]) is None]:
        raise UnknownShapeError(unknown, accepts_shapes=shapes is not None)
    return {name: _synthetic_value(node, chosen[name] or ()) for name, node in nodes.items()}


def checked_shape(name: str, shape: Any) -> Shape:
    if np.ndim(shape) != 1 or not all(isinstance(size, Integral) and int(size) >= 0 for size in shape):
        raise TfExploreError(f"The shape {shape!r} for {name!r} is not valid. Use integers, as in (1, 224, 224, 3).")
    return tuple(shape)


def _default_shape(node: Node) -> Shape | None:
    """Return the input's shape with a batch size of 1. A boolean of unknown rank is taken to be a scalar flag."""
    if node.shape is None:
        return () if node.dtype == "bool" else None
    is_one_image = len(node.shape) == 3 and node.shape[1] is None and node.shape[2] in (1, 3)
    return node.shape if is_one_image or not node.shape else (node.shape[0] or 1, *node.shape[1:])


def _synthetic_value(node: Node, shape: Shape) -> Array:
    dtype, sizes = numpy_dtype(node.dtype or ""), [size or 0 for size in shape]
    if dtype is None or dtype.kind == "O" or (element_count(shape) or 0) * dtype.itemsize > limits.CONSTANT_BYTES:
        problem = f"Cannot generate {node.dtype} values of shape {shape_text(shape)} for the input {node.name!r}."
        raise TfExploreError(f"{problem} Provide them with ", Argument("feeds"), ".")
    random = np.random.default_rng(0)
    if node.quantization:
        return node.quantization.real(random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, sizes, dtype))
    if dtype.kind in "iub" and dtype != np.uint8:  # Integers are often indices, and flags often mean "training".
        return np.zeros(sizes, dtype)
    return np.asarray((255 if dtype == np.uint8 else 1) * random.random(sizes), dtype)
