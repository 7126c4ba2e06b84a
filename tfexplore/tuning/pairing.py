"""Finds which inputs and outputs of two models correspond."""

import re
from collections.abc import Mapping

import numpy as np

from tfexplore.errors import TfExploreError
from tfexplore.graph.tensors import Array, Shape, Tensor
from tfexplore.runtime.model import Model
from tfexplore.tuning.difference import Difference
from tfexplore.utils.formatting import format_list, shape_text


def paired_inputs(before: Model, after: Model) -> dict[str, str]:
    """Map the first model's input names to the second's. Inputs are matched by name, or else by shape."""
    pairs = _by_name(before, before.inputs, after, after.inputs)
    for name in (name for name in before.inputs if name not in pairs):
        node, free = before.input_nodes[name], [other for other in after.inputs if other not in pairs.values()]
        compatible = [other for other in free if _could_be_same(node.shape, after.input_nodes[other].shape)]
        if len(compatible) > 1:
            raise TfExploreError(
                f"The input {name!r} of {before.graph.name} could correspond to any of {format_list(compatible)} in "
                f"{after.graph.name}. Export both with the same input names."
            )
        pairs |= dict(zip([name], compatible, strict=False))
    if len(pairs) < len(after.inputs):
        described = f"{_describe_inputs(before)}, but {_describe_inputs(after)}"
        raise TfExploreError(f"The models take different inputs: {described}. Pass two variants of the same model.")
    return pairs


def _describe_inputs(model: Model) -> str:
    inputs = [f"{name} ({shape_text(node.shape)})" for name, node in model.input_nodes.items()]
    return f"{model.graph.name} takes {format_list(inputs, 6)}"


def paired_outputs(
    before: Model, after: Model, first: Mapping[str, Array], second: Mapping[str, Array]
) -> dict[str, str]:
    """Match the outputs by name, or else by the closest values in `first` and `second`, the results of one run."""
    pairs = _by_name(before, before.outputs, after, after.outputs)
    candidates = [
        (name, other) for name in first if name not in pairs for other in second if other not in pairs.values()
    ]
    closeness = {(name, other): Difference.between(first[name], second[other]).snr_db for name, other in candidates}
    for name, other in sorted(candidates, key=lambda pair: -np.nan_to_num(closeness[pair], nan=-100)):
        if name not in pairs and other not in pairs.values():
            pairs[name] = other
    return pairs


def _by_name(before: Model, firsts: Mapping[str, str], after: Model, seconds: Mapping[str, str]) -> dict[str, str]:
    """Match by name. Names such as output_0 are ignored, since they are positions, which converters change."""

    def names(model: Model, key: str, tensor: str) -> set[str]:
        spellings = {key, model.graph[tensor].name} if Tensor.named(tensor).port == 0 else {key}
        plain = {re.sub(r"\W", "_", name) for name in spellings}
        return {name for name in plain if not re.fullmatch(r"(output|Identity|\w*PartitionedCall)(_\d+)*", name)}

    is_same_format = before.graph.packaging.format == after.graph.packaging.format
    if is_same_format and firsts == seconds:
        return {key: key for key in firsts}
    pairs: dict[str, str] = {}
    for key, tensor in firsts.items():
        free = (other for other in seconds if other not in pairs.values())
        if match := next(
            (other for other in free if names(before, key, tensor) & names(after, other, seconds[other])), None
        ):
            pairs[key] = match
    return pairs


def _could_be_same(first: Shape | None, second: Shape | None) -> bool:
    if first is None or second is None:
        return True
    return len(first) == len(second) and all(
        None in sizes or sizes[0] == sizes[1] for sizes in zip(first, second, strict=True)
    )
