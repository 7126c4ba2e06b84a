"""Made-up values for the inputs and variables that the user does not give."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tfexplore import limits
from tfexplore.errors import TfExploreError
from tfexplore.graph.node import Node
from tfexplore.graph.tensors import Array, Tensor, element_count, numpy_dtype
from tfexplore.runtime.session import Session
from tfexplore.wording import listed, shape_text


def with_made_up_feeds(
    session: Session, fetches: Sequence[str], feeds: Mapping[str, Any], shapes: Mapping[str, Sequence[int]]
) -> tuple[dict[str, Any], list[str]]:
    """The feeds with all that the fetches need, and notes on what was made up."""
    graph = session.graph
    sizes = {graph[name].name: tuple(shape) for name, shape in shapes.items()}
    fed = {Tensor(graph[name].name, Tensor.named(name).port) for name in feeds}
    needed = session.needed_for([Tensor(graph[name].name) for name in fetches], fed)
    missing = [graph[name] for name in graph.by_op.get("Placeholder", ()) if name in needed]
    made = {node.name: _made_up(node, sizes.get(node.name)) for node in missing}
    notes = [f"Made up the input {listed([f'{name} ({shape_text(value.shape)})' for name, value in made.items()])}."]
    return dict(feeds) | made, notes if made else []


def _made_up(node: Node, given: tuple[int, ...] | None) -> Array:
    shape = given if given is not None else node.shape and (node.shape[0] or 1, *node.shape[1:])
    if shape is None and node.dtype == "bool":
        shape = ()
    dtype, count = numpy_dtype(node.dtype or ""), element_count(shape)
    if shape is None or count is None:
        raise TfExploreError(
            f"The graph does not give the shape of its input {node.name!r} ({shape_text(node.shape)}). Give it, as "
            f"shapes={{{node.name!r}: (1, 224, 224, 3)}} or --shape {node.name}=1,224,224,3; or feed a value."
        )
    if dtype is None or dtype.kind == "O" or count * dtype.itemsize > limits.CONSTANT_BYTES:
        raise TfExploreError(
            f"Cannot make up {node.dtype} of {shape_text(shape)} for the input {node.name!r}. Feed a value."
        )
    # Zeros for integers, which are often indices, and for flags, which often mean "training".
    top = 255 if dtype == np.uint8 else 0 if dtype.kind in "iub" else 1
    return np.asarray(top * np.random.default_rng(0).random([size or 0 for size in shape]), dtype)


def initialize(session: Session) -> list[str]:
    """Run the initializers of a graph that has no stored values; give a note if so."""
    graph = session.graph
    if session.checkpoint or graph.packaging.initializer or not graph.variables:
        return []
    assigning = [name for op in ("Assign", "AssignVariableOp") for name in graph.by_op.get(op, ())]
    session.run([name for name in assigning if graph.roles[name] == "initializer"])
    return ["There is no checkpoint, so variables have their initial values."]
