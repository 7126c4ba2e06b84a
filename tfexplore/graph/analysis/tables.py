"""A graph's nodes and edges as DataFrames."""

from collections.abc import Mapping

import pandas as pd

from tfexplore.graph.structure import Node, Structure
from tfexplore.graph.tensors import Shape, element_count
from tfexplore.utils.text_columns import TEXT

_MAX_COUNT = 2**63 - 1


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
    """Return the number of elements in each variable or, if the graph has no variables, in each constant weight."""
    stored = graph.packaging.weight_bytes
    holders = [graph[name] for name in (graph.weights if stored is None else stored)]
    if not holders and stored is None:
        constants = (graph[name] for name in graph.of_op("Const"))
        holders = [node for node in constants if node.shape and (node.dtype or "").startswith(("float", "bfloat", "q"))]
    return {node.name: min(element_count(_weight_shape(node)) or 0, _MAX_COUNT) for node in holders}


def _weight_shape(node: Node) -> Shape | None:
    """Return the shape of a weight. If it is passed to a function as a handle, only the read op records the shape."""
    if node.dtype != "resource":
        return node.shape
    return next((read.shape for name in node.consumers if (read := node.graph[name]).op == "ReadVariableOp"), None)
