"""Finds the tensor that a Keras layer, or any other group of nodes, outputs."""

import re
from collections import defaultdict
from collections.abc import Collection

from tfexplore.errors import TfExploreError
from tfexplore.graph import op_types
from tfexplore.graph.structure import Structure
from tfexplore.graph.tensors import Tensor
from tfexplore.utils.formatting import format_list

_SUFFIX = re.compile(r"_\d+$")


def group_output(part: Structure, members: Collection[str]) -> Tensor | None:
    """Return the last tensor that is computed from the inputs within a group of nodes, and read outside it."""
    inputs = [name for name in part.of_any(op_types.ARGUMENTS) if part[name].dtype != "resource"]
    varying = part.wiring.downstream(inputs).intersection(members)
    readers = {reader for name in varying for reader in part.wiring.consumers[name]}.difference(members)
    read_outside = {tensor for reader in readers for tensor in part[reader].sources} | set(part.returns)
    read_outside |= {Tensor(name) for name in varying if not part.wiring.consumers[name]}
    last_first = (name for name in reversed(part.wiring.ordered) if name in varying)
    by_node = {tensor.node: tensor for tensor in sorted(read_outside, reverse=True)}
    return next((by_node[name] for name in last_first if name in by_node), None)


def layer_output(part: Structure, layer: str) -> Tensor | None:
    """Return the output of the layer or name scope with this name, or None if the graph has no such layer."""
    members = defaultdict(list)
    for name in part.by_name:
        for slash in re.finditer("/", name):
            members[name[: slash.start()]].append(name)
    scopes = [layer] if layer in members and "/" in layer else scopes_of_layer(members, layer)
    outputs = {scope: output for scope in scopes if (output := group_output(part, set(members[scope])))}
    if len(outputs) > 1:
        raise TfExploreError(f"The layer {layer!r} runs several times. Name one of: {format_list(list(outputs), 6)}.")
    return next(iter(outputs.values()), None)


def scopes_of_layer(scopes: Collection[str], layer: str) -> list[str]:
    """Return the scopes that belong to a layer.

    Keras 3 adds a number to every layer's scope, so that "conv_1" is the layer "conv", and "conv_1_2" is the layer
    "conv_1". Earlier versions use the name as it is. The two are distinguished by whether all siblings have a number.
    """
    siblings = defaultdict(list)
    for scope in scopes:
        parent, _, name = scope.rpartition("/")
        siblings[parent].append(name)
    numbered = {parent for parent, names in siblings.items() if all(map(_SUFFIX.search, names))}
    ending = f"/{layer}"
    with_number = [s for s in scopes if s.rpartition("/")[0] in numbered and _SUFFIX.sub("", f"/{s}").endswith(ending)]
    return with_number or [scope for scope in scopes if f"/{scope}".endswith(ending)]
