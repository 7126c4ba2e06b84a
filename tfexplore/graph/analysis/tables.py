"""A graph's nodes and edges as DataFrames."""

from collections.abc import Mapping

import pandas as pd

from tfexplore.graph.structure import Node, Structure
from tfexplore.graph.tensors import Shape, element_count
from tfexplore.utils.text_columns import TEXT

_LARGEST_COUNT = 2**63 - 1


def node_table(graph: Structure, roles: Mapping[str, str], params: Mapping[str, int]) -> pd.DataFrame:
    arguments = set(graph.arguments)
    rows = [
        (name, node.op, node.scope, roles[name], node.device, node.dtype, node.shape, params.get(name, 0))
        for name, node in graph.by_name.items()
        if name not in arguments
    ]
    text = ["name", "op", "scope", "role", "device", "dtype"]
    table = pd.DataFrame(rows, columns=[*text, "shape", "params"])
    return table.astype(dict.fromkeys(text, TEXT) | {"params": "int64"})


def edge_table(graph: Structure) -> pd.DataFrame:
    rows: list[tuple[str, int | None, str, bool]] = []
    for node in graph.by_name.values():
        rows += [(source.node, source.port, node.name, False) for source in node.sources]
        rows += [(source, None, node.name, True) for source in node.controls]
    table = pd.DataFrame(rows, columns=["source", "port", "target", "control"])
    return table.astype({"source": TEXT, "port": "Int64", "target": TEXT, "control": "bool"})


def parameter_counts(graph: Structure) -> dict[str, int]:
    """The elements of each variable or, in a graph that has none, of each constant weight."""
    stored = graph.packaging.weight_bytes
    holders = [graph[name] for name in (graph.weights if stored is None else stored)]
    if not holders and stored is None:
        constants = (graph[name] for name in graph.of_op("Const"))
        holders = [node for node in constants if node.shape and _is_weight_type(node.dtype)]
    return {node.name: min(element_count(_held_shape(node)) or 0, _LARGEST_COUNT) for node in holders}


def _held_shape(node: Node) -> Shape | None:
    """A variable that a function takes as an argument shows its shape only where it is read."""
    if node.dtype != "resource":
        return node.shape
    return next((read.shape for name in node.consumers if (read := node.graph[name]).op == "ReadVariableOp"), None)


def _is_weight_type(dtype: str | None) -> bool:
    return dtype is not None and dtype.startswith(("float", "bfloat", "q"))
