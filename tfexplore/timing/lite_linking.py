"""Puts the rows of a benchmark log on the TFLite model that it measured."""

import re
from typing import NamedTuple

from tfexplore.graph.structure import Structure
from tfexplore.timing.measurements import Delegation, Measurements
from tfexplore.timing.partitions import KERNEL_ROWS, OPAQUE_DELEGATES, is_heavy, pieces_of, place_kernels

_NUMBERED = re.compile(r"\[(?P<tensors>.*)\](?::(?P<number>\d+))?")


class LiteRows(NamedTuple):
    nodes: list[str | None]  # of each row
    in_partition: list[bool]  # whether each is work of the model's partitions, with a node or without
    delegation: Delegation | None


def lite_rows(graph: Structure, profile: Measurements) -> LiteRows:
    rows = profile.ops[["name", "op", "calls"]].to_numpy().tolist()
    if delegation := profile.delegation:  # we measured it, so rows are named after their nodes
        nodes = [name if name in graph and graph[name].op == op else None for name, op, _ in rows]
        is_known = all(name in graph for partition in delegation.partitions for name in partition)
        return LiteRows(nodes, [is_known and name in delegation.kernels for name, *_ in rows], delegation)
    is_kernel = [name.startswith(KERNEL_ROWS) for name, *_ in rows]
    is_opaque = [bool(re.fullmatch(OPAQUE_DELEGATES, op)) for _, op, _ in rows]
    named = [None if kernel else _operator(graph, *row[:2]) for row, kernel in zip(rows, is_kernel, strict=True)]
    # The one row of a whole partition is named after its last tensor.
    whole = [opaque and node is not None for node, opaque in zip(named, is_opaque, strict=True)]
    nodes = [None if opaque else node for node, opaque in zip(named, is_opaque, strict=True)]
    if not profile.complete or not (any(is_kernel) or any(whole)):
        return LiteRows(nodes, whole, None)
    fallback = set(filter(None, nodes))
    heavy_calls = sum(calls for (_, op, calls), kernel in zip(rows, is_kernel, strict=True) if kernel and is_heavy(op))
    for operators in graph.packaging.schedule:
        delegated = [name for name in operators if name not in fallback]
        if any(whole) or heavy_calls == sum(is_heavy(graph[name].op) for name in delegated):
            pieces = pieces_of(graph, operators, fallback)
            if not any(whole) and all(calls == 1 for *_, calls in rows):  # so no rows were merged, and the order holds
                nodes = place_kernels(graph, pieces, [(node, op) for node, (_, op, _) in zip(nodes, rows, strict=True)])
            partitions = [piece.nodes for piece in pieces if piece.is_delegated]
            found = Delegation(partitions, [name for name in operators if name in fallback], {})
            return LiteRows(nodes, [a or b for a, b in zip(is_kernel, whole, strict=True)], found)
    return LiteRows(nodes, whole, None)


def _operator(graph: Structure, name: str, op: str) -> str | None:
    """benchmark_model writes [output tensors]:number, and LiteRT only [Builtin]:number."""
    row = _NUMBERED.fullmatch(name)
    if row and row["tensors"] == "Builtin" and row["number"]:
        numbered = (operators[int(row["number"]) :][:1] for operators in graph.packaging.schedule)
        return next((node for found in numbered for node in found if graph[node].op == op), None)
    tensors = [tensor.strip() for tensor in re.split(r"[,\t]", row["tensors"])] if row else [name]
    candidates = (each for tensor in tensors for each in (tensor, tensor.partition(";")[0]))
    return next((graph[candidate].name for candidate in candidates if candidate in graph), None)
