"""Reads the first elements of a data set that was created from arrays, and is therefore stored in its graph."""

import numpy as np

from tfexplore.errors import TfExploreError
from tfexplore.graph.structure import Node
from tfexplore.graph.tensors import Array, ragged_values
from tfexplore.program.tf_data import stage_name

_MAX_EXAMPLES = 16


def examples_in(source: Node) -> list[Array | None]:
    """Return example values for each component of the elements, or None for a component that is not in the graph."""
    count = len(source.attr("output_shapes", []))
    if stage_name(source) not in ("TensorSlice", "Tensor") or len(source.sources) != count:
        return [None] * count
    constants = (source.graph.by_name.get(tensor.node) for tensor in source.sources)
    return [_values(node, is_sliced=stage_name(source) == "TensorSlice") for node in constants]


def _values(constant: Node | None, is_sliced: bool) -> Array | None:
    """Return a constant's elements along the first axis. The elements of a ragged tensor are concatenated instead."""
    if constant is None or constant.op != "Const" or constant.dtype == "string":
        return None
    if constant.dtype == "variant":
        parts = ragged_values(constant.proto.attr["value"].tensor, _MAX_EXAMPLES)
        can_concatenate = len({part.shape[1:] for part in parts}) == 1
        return np.concatenate([np.atleast_1d(part) for part in parts]) if can_concatenate else None
    try:
        value = np.asarray(constant.value)
    except TfExploreError:
        return None
    return np.array(value[:_MAX_EXAMPLES]) if is_sliced and value.ndim else value[None]
