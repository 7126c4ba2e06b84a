"""Where data enters a graph and where results leave it. A GraphDef says neither."""

import re
from collections.abc import Container

import numpy as np

from tfexplore import protos
from tfexplore.graph import op_types
from tfexplore.graph.analysis.roles import MACHINERY, RoleColumn
from tfexplore.graph.op_types import Category, OpSet, op_category
from tfexplore.graph.structure import Node, Structure
from tfexplore.graph.wiring import Mask, edges_among, ordered_rows

_PREDICTING_OPS = OpSet(r"Softmax|ArgMax|TopK(V2)?")
_NO_RESULT_OPS = OpSet(r"NoOp|Assert|(Ref)?(Exit|Enter)|Assign.*|_Send|_SINK|_SOURCE") | op_types.SWITCHES


def likely_inputs(graph: Structure, roles: RoleColumn) -> list[str]:
    """The placeholders that the computation reads, else the nodes that read data sets, else foreign sources."""

    def working(types: Container[str]) -> list[str]:
        return [name for name in graph.of_any(types) if roles[name] not in MACHINERY]

    placeholders = [name for name in working(op_types.ARGUMENTS) if graph[name].dtype != "resource"]
    foreign = [op for op in graph.by_op if op not in protos.op_definitions() and not re.search("Fill|Constant", op)]
    # TensorFlow's freezing leaves these in place of the variables that a loop took.
    return (
        [name for name in placeholders if "unused_control_flow_input" not in name]
        or working(op_types.ITERATOR_READS | op_types.FILE_READS)
        or [name for name in working(foreign) if not graph[name].inputs]
    )


def likely_outputs(graph: Structure, roles: RoleColumn, fed: Mask) -> list[str]:
    """The computed nodes that only machinery reads, the one that took the most work first."""
    working = ~roles.among(*MACHINERY)
    ends = graph.columns.named(working & ~graph.wiring.forward.leading_to(working) & (fed | ~fed.any()))
    results = [name for name in ends if roles[name] != "input" and _could_be_result(graph, name)]
    if not working.all():  # so it was never pruned to its outputs, as freezing does
        continuing = _continuing_scopes(graph, working, fed)
        results = [name for name in results if not _is_by_product(graph[name], roles[name], continuing)] or results
    if fed.any() and not any(roles[name] == "loss" for name in results):
        results += [name for name in ends if roles[name] == "loss"][-1:]
    if len(results) < 2:
        return results
    depth = _depths(graph, results, working)
    # In a training graph, shallow dead ends are unused pieces of input, not results.
    least = max(depth.values()) / 2 if roles.among("gradient").any() else 0
    return sorted((name for name in results if depth[name] >= least), key=lambda name: -depth[name])


def _could_be_result(graph: Structure, name: str) -> bool:
    op_of = graph.columns.op_of
    return (
        op_category(op_of(name)) not in (Category.CONSTANT, Category.VARIABLE, Category.INPUT)
        and op_of(name) not in _NO_RESULT_OPS
        and not any(op_of(source) in op_types.SWITCHES for source in graph.wiring.producers[name])
    )


def _continuing_scopes(graph: Structure, working: Mask, fed: Mask) -> set[str]:
    """The outermost scopes from which data goes on to another."""
    sources, targets = graph.columns.sources, graph.columns.targets
    codes, scopes = graph.columns.outermost_scopes
    leaving = (working & fed)[sources] & working[targets] & (codes[sources] != codes[targets])
    return {scopes[code] for code in np.unique(codes[sources[leaving]])}


def _is_by_product(node: Node, role: str | None, continuing_scopes: set[str]) -> bool:
    """Libraries leave dead ends: statistics to log, shape arithmetic, and unused values in a scope that goes on."""
    if node.op in _PREDICTING_OPS:
        return False
    readers = [node.graph[name] for name in node.consumers]
    is_only_logged = role != "loss" and any(node.name not in r.controls and r.op != "Identity" for r in readers)
    is_size = node.dtype == "int32" and node.op != "Identity"
    return is_only_logged or is_size or node.name.partition("/")[0] in continuing_scopes


def _depths(graph: Structure, ends: list[str], within: Mask) -> dict[str, int]:
    """The length of the longest chain that leads to each end."""
    columns = graph.columns
    behind = graph.wiring.backward.reach(columns.marking(ends), stop_at=~within) & within
    sources, targets = edges_among(behind, columns.sources, columns.targets)
    rank = np.argsort(ordered_rows(int(behind.sum()), sources, targets))
    depths, order = [1] * len(rank), np.argsort(rank[targets])
    for source, target in zip(sources[order].tolist(), targets[order].tolist(), strict=True):
        if depths[target] <= depths[source]:
            depths[target] = depths[source] + 1
    numbers = (np.cumsum(behind) - 1)[columns.rows_of(ends)]
    return {name: depths[number] for name, number in zip(ends, numbers, strict=True)}
