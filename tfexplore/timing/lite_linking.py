"""Matches the rows of a profile to the nodes of a model that has a fixed operator schedule, as TFLite models do."""

import re
from operator import or_
from typing import NamedTuple

from tfexplore.graph.structure import Structure
from tfexplore.timing.measurements import Delegation, Measurements
from tfexplore.timing.partitions import (
    KERNEL_ROW_PREFIXES,
    OPAQUE_DELEGATES,
    applies_weights,
    match_kernels_to_nodes,
    split_into_pieces,
)

_NUMBERED = re.compile(r"\[(?P<tensors>.*)\](?::(?P<number>\d+))?")


class LiteRows(NamedTuple):
    nodes: list[str | None]  # the node of each row
    in_partition: list[bool]  # whether each row is delegated work of this model, even if it has no node
    delegation: Delegation | None


def lite_rows(graph: Structure, profile: Measurements) -> LiteRows:
    """Return the node of each row, and the delegate's partitions if the rows are enough to identify them."""
    rows = profile.ops[["name", "op", "calls"]].to_numpy().tolist()
    if delegation := profile.delegation:  # The profile is from `measure`, so rows are named after their nodes.
        nodes = [name if name in graph and graph[name].op == op else None for name, op, _ in rows]
        is_known = all(name in graph for partition in delegation.partitions for name in partition)
        return LiteRows(nodes, [is_known and name in delegation.kernels for name, *_ in rows], delegation)
    is_kernel = [name.startswith(KERNEL_ROW_PREFIXES) for name, *_ in rows]
    is_opaque = [bool(re.fullmatch(OPAQUE_DELEGATES, op)) for _, op, _ in rows]
    named = [None if kernel else _operator(graph, *row[:2]) for row, kernel in zip(rows, is_kernel, strict=True)]
    # An opaque delegate has one row per partition, named after the partition's last tensor.
    is_partition = [opaque and node is not None for node, opaque in zip(named, is_opaque, strict=True)]
    nodes = [None if opaque else node for node, opaque in zip(named, is_opaque, strict=True)]
    if not profile.complete or not (any(is_kernel) or any(is_partition)):
        return LiteRows(nodes, is_partition, None)
    fallback = set(filter(None, nodes))
    weighted_calls = sum(
        calls for name, op, calls in rows if name.startswith(KERNEL_ROW_PREFIXES) and applies_weights(op)
    )
    # The model may have several subgraphs. The one that ran has a kernel call for each delegated op with weights.
    for operators in graph.packaging.schedule:
        delegated = [name for name in operators if name not in fallback]
        if any(is_partition) or weighted_calls == sum(applies_weights(graph[name].op) for name in delegated):
            pieces = split_into_pieces(graph, operators, fallback)
            # No rows were merged, so the rows are in execution order.
            if not any(is_partition) and all(calls == 1 for *_, calls in rows):
                nodes = match_kernels_to_nodes(graph, pieces, list(zip(nodes, profile.ops["op"], strict=True)))
            partitions = [piece.nodes for piece in pieces if piece.is_delegated]
            found = Delegation(partitions, [name for name in operators if name in fallback], {})
            return LiteRows(nodes, list(map(or_, is_kernel, is_partition)), found)
    return LiteRows(nodes, is_partition, None)


def _operator(graph: Structure, name: str, op: str) -> str | None:
    """Return the node for a row. benchmark_model names rows [output tensors]:number, and LiteRT [Builtin]:number."""
    row = _NUMBERED.fullmatch(name)
    if row and row["tensors"] == "Builtin" and row["number"]:
        numbered = (operators[int(row["number"]) :][:1] for operators in graph.packaging.schedule)
        return next((node for found in numbered for node in found if graph[node].op == op), None)
    tensors = [tensor.strip() for tensor in re.split(r"[,\t]", row["tensors"])] if row else [name]
    candidates = (each for tensor in tensors for each in (tensor, tensor.partition(";")[0]))
    return next((graph[candidate].name for candidate in candidates if candidate in graph), None)
