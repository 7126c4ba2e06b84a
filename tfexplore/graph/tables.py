"""A graph's nodes and edges as DataFrames."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd

from tfexplore.graph.functions import ARGUMENT_OP
from tfexplore.graph.node import Node
from tfexplore.graph.tensors import Shape, element_count

if TYPE_CHECKING:
    from tfexplore.graph.graph import Graph

_LARGEST_COUNT = 2**63 - 1


def node_table(graph: Graph) -> pd.DataFrame:
    roles, params = graph.roles, graph.params
    rows = [
        (
            node.name,
            node.op,
            node.scope,
            roles[name],
            node.device,
            node.dtype,
            node.shape,
            params.get(name, 0),
        )
        for name, node in graph.by_name.items()
        if node.op != ARGUMENT_OP or not graph.is_function
    ]
    text = ["name", "op", "scope", "role", "device", "dtype"]
    table = pd.DataFrame(rows, columns=[*text, "shape", "params"])
    return table.astype(dict.fromkeys(text, "str") | {"params": "int64"})


def edge_table(graph: Graph) -> pd.DataFrame:
    rows: list[tuple[str, int | None, str, bool]] = []
    for node in graph.by_name.values():
        rows += [(source.node, source.port, node.name, False) for source in node.sources]
        rows += [(source, None, node.name, True) for source in node.controls]
    table = pd.DataFrame(rows, columns=["source", "port", "target", "control"])
    return table.astype({"source": "str", "port": "Int64", "target": "str", "control": "bool"})


def parameter_counts(graph: Graph) -> dict[str, int]:
    """The elements of each variable or, in a graph that has none, of each constant weight."""
    holders = [graph[name] for name in graph.weights]
    if not holders:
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
