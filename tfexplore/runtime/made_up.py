"""Made-up values for the inputs and variables that the user does not give."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from tfexplore import limits
from tfexplore.errors import TfExploreError
from tfexplore.graph import op_types
from tfexplore.graph.structure import Node
from tfexplore.graph.tensors import Array, Shape, element_count, numpy_dtype
from tfexplore.runtime.session import Session
from tfexplore.utils.formatting import listed, shape_text


class UnsizedInputError(TfExploreError):
    def __init__(self, nodes: list[Node]) -> None:
        self.names = [node.name for node in nodes]
        inputs = listed([f"{node.name!r} ({shape_text(node.shape)})" for node in nodes], 6)
        first = nodes[0]
        example = tuple(size or 224 for size in declared_shape(first) or (1, 224, 224, 3))
        super().__init__(
            f"The graph does not give the shape of {inputs}. Give each, as in shapes={{{first.name!r}: {example}}}, "
            "or give values with feeds=."
        )


def with_made_up_feeds(
    session: Session, fetches: Sequence[str], feeds: Mapping[str, Any], shapes: Mapping[str, Sequence[int]]
) -> tuple[dict[str, Any], list[str]]:
    """The feeds with all that the fetches need, and notes on what was made up."""
    graph = session.graph
    sizes: dict[str, Shape | None] = {graph[name].name: checked_shape(name, shape) for name, shape in shapes.items()}
    fed = set(map(graph.tensor, feeds))
    needed = session.needed_for(list(map(graph.tensor, fetches)), fed)
    missing = [graph[name] for name in graph.of_any(op_types.PLACEHOLDERS) if name in needed]
    sizes = {node.name: declared_shape(node) for node in missing} | sizes
    if unsized := [node for node in missing if element_count(sizes[node.name]) is None]:
        raise UnsizedInputError(unsized)
    made = {node.name: made_up(node, sizes[node.name] or ()) for node in missing}
    notes = [f"Made up the input {listed([f'{name} ({shape_text(value.shape)})' for name, value in made.items()])}."]
    return dict(feeds) | made, notes if made else []


def checked_shape(name: str, shape: Any) -> Shape:
    if np.ndim(shape) != 1 or not all(isinstance(size, Integral) and int(size) >= 0 for size in shape):
        raise TfExploreError(
            f"The shape {shape!r} for {name!r} is not whole numbers. Give one such as (1, 224, 224, 3)."
        )
    return tuple(shape)


def declared_shape(node: Node) -> Shape | None:
    """With a batch of one; a flag is a scalar."""
    if node.shape is None:
        return () if node.dtype == "bool" else None
    is_one_image = len(node.shape) == 3 and node.shape[1] is None and node.shape[2] in (1, 3)
    return node.shape if is_one_image or not node.shape else (node.shape[0] or 1, *node.shape[1:])


def made_up(node: Node, shape: Shape) -> Array:
    dtype, count = numpy_dtype(node.dtype or ""), element_count(shape) or 0
    if dtype is None or dtype.kind == "O" or count * dtype.itemsize > limits.CONSTANT_BYTES:
        raise TfExploreError(
            f"Cannot make up {node.dtype} of {shape_text(shape)} for the input {node.name!r}. Feed a value."
        )
    if node.quantization:
        return np.random.default_rng(0).integers(
            np.iinfo(dtype).min, np.iinfo(dtype).max, [s or 0 for s in shape], dtype
        )
    if dtype.kind in "iub" and dtype != np.uint8:  # integers are often indices, and flags often mean "training"
        return np.zeros([size or 0 for size in shape], dtype)
    top = 255 if dtype == np.uint8 else 1
    return np.asarray(top * np.random.default_rng(0).random([size or 0 for size in shape]), dtype)


def initialize(session: Session) -> list[str]:
    """Run the initializers of a graph that has no stored values; give a note if so."""
    graph = session.graph
    if session.checkpoint or graph.packaging.initializer or not graph.variables:
        return []
    assigning = graph.of_any(op_types.ASSIGNMENTS)
    session.run([name for name in assigning if graph.roles[name] == "initializer"])
    return ["There is no checkpoint, so variables have their initial values, which for weights are random."]
