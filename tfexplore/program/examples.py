"""The first few elements of a data set that is made from arrays, and so is stored in its graph."""

import numpy as np

from tfexplore.errors import TfExploreError
from tfexplore.graph.structure import Node
from tfexplore.graph.tensors import Array, ragged_values
from tfexplore.program.tf_data import stage_name

_MOST = 16


def examples_in(source: Node) -> list[Array | None]:
    """For each component of the elements, some of its values; None where they are not in the graph."""
    count = len(source.attr("output_shapes", []))
    if stage_name(source) not in ("TensorSlice", "Tensor") or len(source.sources) != count:
        return [None] * count
    constants = (source.graph.by_name.get(tensor.node) for tensor in source.sources)
    return [_values(node, is_sliced=stage_name(source) == "TensorSlice") for node in constants]


def _values(constant: Node | None, is_sliced: bool) -> Array | None:
    """With a leading axis for the elements; those of ragged tensors are run together instead."""
    if constant is None or constant.op != "Const" or constant.dtype == "string":
        return None
    if constant.dtype == "variant":
        parts = ragged_values(constant.proto.attr["value"].tensor, _MOST)
        return (
            np.concatenate([np.atleast_1d(part) for part in parts]) if len({p.shape[1:] for p in parts}) == 1 else None
        )
    try:
        value = np.asarray(constant.value)
    except TfExploreError:
        return None
    return np.array(value[:_MOST]) if is_sliced and value.ndim else value[None]
