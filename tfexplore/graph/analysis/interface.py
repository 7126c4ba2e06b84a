"""Heuristics that find the inputs and outputs of a graph. A GraphDef does not declare them."""

import re
from collections.abc import Container

import numpy as np

from tfexplore import protos
from tfexplore.graph import op_types
from tfexplore.graph.analysis.roles import AUXILIARY_ROLES, RoleColumn
from tfexplore.graph.op_types import Category, OpSet, op_category
from tfexplore.graph.structure import Node, Structure
from tfexplore.graph.wiring import Mask, edges_among, ordered_rows

_PREDICTING_OPS = OpSet(r"Softmax|ArgMax|TopK(V2)?")
_NO_RESULT_OPS = OpSet(r"NoOp|Assert|(Ref)?(Exit|Enter)|Assign.*|_Send|_SINK|_SOURCE") | op_types.SWITCHES


def likely_inputs(graph: Structure, roles: RoleColumn) -> list[str]:
    """Return the placeholders that the model reads.

    If there are none, return the nodes that read data sets or, failing that, the unknown ops that have no inputs.
    """

    def main_nodes(types: Container[str]) -> list[str]:
        return [name for name in graph.of_any(types) if roles[name] not in AUXILIARY_ROLES]

    placeholders = [name for name in main_nodes(op_types.ARGUMENTS) if graph[name].dtype != "resource"]
    unknown_ops = [op for op in graph.by_op if op not in protos.op_definitions() and not re.search("Fill|Constant", op)]
    # When TensorFlow freezes a loop, it leaves an "unused_control_flow_input" placeholder for each variable.
    return (
        [name for name in placeholders if "unused_control_flow_input" not in name]
        or main_nodes(op_types.ITERATOR_READS | op_types.FILE_READS)
        or [name for name in main_nodes(unknown_ops) if not graph[name].inputs]
    )


def likely_outputs(graph: Structure, roles: RoleColumn, fed: Mask) -> list[str]:
    """Return the computed nodes that only auxiliary nodes read, starting with the one that has the longest path."""
    is_main = ~roles.among(*AUXILIARY_ROLES)
    ends = graph.columns.named(is_main & ~graph.wiring.forward.leading_to(is_main) & (fed | ~fed.any()))
    results = [name for name in ends if roles[name] != "input" and _could_be_result(graph, name)]
    if not is_main.all():  # A graph with auxiliary nodes was not pruned to its outputs, so it may have dead ends.
        continuing = _continuing_scopes(graph, is_main, fed)
        results = [name for name in results if not _is_by_product(graph[name], roles[name], continuing)] or results
    if fed.any() and not any(roles[name] == "loss" for name in results):
        results += [name for name in ends if roles[name] == "loss"][-1:]
    if len(results) < 2:
        return results
    depth = _depths(graph, results, is_main)
    # In a training graph, a dead end less than half as deep as the deepest is an unused part of the input pipeline.
    min_depth = max(depth.values()) / 2 if roles.among("gradient").any() else 0
    return sorted((name for name in results if depth[name] >= min_depth), key=lambda name: -depth[name])


def _could_be_result(graph: Structure, name: str) -> bool:
    op_of = graph.columns.op_of
    return (
        op_category(op_of(name)) not in (Category.CONSTANT, Category.VARIABLE, Category.INPUT)
        and op_of(name) not in _NO_RESULT_OPS
        and not any(op_of(source) in op_types.SWITCHES for source in graph.wiring.producers[name])
    )


def _continuing_scopes(graph: Structure, is_main: Mask, fed: Mask) -> set[str]:
    """Return the top-level scopes that pass data to another scope."""
    sources, targets = graph.columns.sources, graph.columns.targets
    codes, scopes = graph.columns.outermost_scopes
    leaving = (is_main & fed)[sources] & is_main[targets] & (codes[sources] != codes[targets])
    return {scopes[code] for code in np.unique(codes[sources[leaving]])}


def _is_by_product(node: Node, role: str | None, continuing_scopes: set[str]) -> bool:
    """Return whether a dead end is a logged statistic, a size, or an unused value in a scope that has other outputs."""
    if node.op in _PREDICTING_OPS:
        return False
    readers = [node.graph[name] for name in node.consumers]
    is_only_logged = role != "loss" and any(node.name not in r.controls and r.op != "Identity" for r in readers)
    is_size = node.dtype == "int32" and node.op != "Identity"
    return is_only_logged or is_size or node.name.partition("/")[0] in continuing_scopes


def _depths(graph: Structure, ends: list[str], within: Mask) -> dict[str, int]:
    """Return the length of the longest path that leads to each node in `ends`."""
    columns = graph.columns
    ancestors = graph.wiring.backward.reach(columns.mask_of(ends), stop_at=~within) & within
    sources, targets = edges_among(ancestors, columns.sources, columns.targets)
    rank = np.argsort(ordered_rows(int(ancestors.sum()), sources, targets))
    depths, order = [1] * len(rank), np.argsort(rank[targets])
    for source, target in zip(sources[order].tolist(), targets[order].tolist(), strict=True):
        if depths[target] <= depths[source]:
            depths[target] = depths[source] + 1
    numbers = (np.cumsum(ancestors) - 1)[columns.rows_of(ends)]
    return {name: depths[number] for name, number in zip(ends, numbers, strict=True)}
