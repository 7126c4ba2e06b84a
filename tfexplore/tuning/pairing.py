"""Finds which inputs and outputs of two models correspond."""

import re
from collections.abc import Mapping

import numpy as np

from tfexplore.errors import TfExploreError
from tfexplore.graph.tensors import Array, Shape, Tensor
from tfexplore.tuning.agreement import Disagreement
from tfexplore.tuning.models import Model
from tfexplore.utils.formatting import listed, shape_text


def paired_inputs(before: Model, after: Model) -> dict[str, str]:
    """From the first model's names to the second's: by name, else by shape."""
    pairs = _by_name(before, before.inputs, after, after.inputs)
    for name in (name for name in before.inputs if name not in pairs):
        node, free = before.graph[before.inputs[name]], [other for other in after.inputs if other not in pairs.values()]
        fitting = [other for other in free if _could_be_same(node.shape, after.graph[after.inputs[other]].shape)]
        if len(fitting) > 1:
            raise TfExploreError(
                f"The input {name!r} of {before.graph.name} could be any of {listed(fitting)} in {after.graph.name}. "
                "Export both with the same input names."
            )
        pairs |= dict(zip([name], fitting, strict=False))
    if len(pairs) < len(after.inputs):
        takes = (
            listed([f"{n} ({shape_text(m.graph[t].shape)})" for n, t in m.inputs.items()], 6) for m in (before, after)
        )
        raise TfExploreError(
            "The models take different inputs: {}, against {}. Give two forms of one model.".format(*takes)
        )
    return pairs


def paired_outputs(
    before: Model, after: Model, first: Mapping[str, Array], second: Mapping[str, Array]
) -> dict[str, str]:
    """By name; else, given each model's results on one example, by shape and then by the nearest values."""
    pairs = _by_name(before, before.outputs, after, after.outputs)
    candidates = [
        (name, other) for name in first if name not in pairs for other in second if other not in pairs.values()
    ]
    closeness = {(name, other): Disagreement.between(first[name], second[other]).snr_db for name, other in candidates}
    for name, other in sorted(candidates, key=lambda pair: -np.nan_to_num(closeness[pair], nan=-100)):
        if name not in pairs and other not in pairs.values():
            pairs[name] = other
    return pairs


def _by_name(before: Model, firsts: Mapping[str, str], after: Model, seconds: Mapping[str, str]) -> dict[str, str]:
    """Names such as output_0 and Identity_1 only count positions, which converters do not keep."""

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
