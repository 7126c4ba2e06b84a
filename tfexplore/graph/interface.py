"""Where data enters a graph and where results leave it. A GraphDef says neither."""

import re
from collections import defaultdict
from collections.abc import Container, Mapping

from tfexplore import protos
from tfexplore.graph import op_types
from tfexplore.graph.op_types import Category, OpSet, op_category
from tfexplore.graph.roles import MACHINERY
from tfexplore.graph.structure import Node, Structure, outermost_scope

_PREDICTING_OPS = OpSet(r"Softmax|ArgMax|TopK(V2)?")
_NO_RESULT_OPS = OpSet(r"NoOp|Assert|(Ref)?(Exit|Enter)|Assign.*|_Send|_SINK|_SOURCE") | op_types.SWITCHES

Roles = Mapping[str, str]


def likely_inputs(graph: Structure, roles: Roles) -> list[str]:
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


def likely_outputs(graph: Structure, roles: Roles, fed: set[str]) -> list[str]:
    """The computed nodes that only machinery reads, the one that took the most work first."""
    working = {name for name, role in roles.items() if role not in MACHINERY}
    ends = [name for name in graph.by_name if name in working and working.isdisjoint(graph.wiring.consumers[name])]
    ends = [name for name in ends if name in fed or not fed]
    results = [name for name in ends if roles[name] != "input" and _could_be_result(graph[name])]
    if len(working) < len(roles):  # so it was never pruned to its outputs, as freezing does
        continuing = _continuing_scopes(graph, results, working, fed)
        results = [name for name in results if not _is_by_product(graph[name], roles[name], continuing)] or results
    if fed and not any(roles[name] == "loss" for name in results):
        results += [name for name in ends if roles[name] == "loss"][-1:]
    if len(results) < 2:
        return results
    depth = _depths(graph, working)
    # In a training graph, shallow dead ends are unused pieces of input, not results.
    least = max(depth[name] for name in results) / 2 if "gradient" in roles.values() else 0
    return sorted((name for name in results if depth[name] >= least), key=lambda name: -depth[name])


def _could_be_result(node: Node) -> bool:
    graph = node.graph
    return (
        op_category(node.op) not in (Category.CONSTANT, Category.VARIABLE, Category.INPUT)
        and node.op not in _NO_RESULT_OPS
        and not any(graph[source].op in op_types.SWITCHES for source in graph.wiring.producers[node.name])
    )


def _continuing_scopes(graph: Structure, ends: list[str], working: set[str], fed: set[str]) -> set[str]:
    """Of the outermost scopes around the ends, those from which data goes on to another."""
    scopes = {outermost_scope(name) for name in ends if "/" in name}
    return {
        scope
        for name in working & fed
        if (scope := outermost_scope(name)) in scopes
        and any(reader in working and outermost_scope(reader) != scope for reader in graph.wiring.consumers[name])
    }


def _is_by_product(node: Node, role: str, continuing_scopes: set[str]) -> bool:
    """Libraries leave dead ends: statistics to log, shape arithmetic, and unused values in a scope that goes on."""
    if node.op in _PREDICTING_OPS:
        return False
    readers = [node.graph[name] for name in node.consumers]
    is_only_logged = role != "loss" and any(node.name not in r.controls and r.op != "Identity" for r in readers)
    is_size = node.dtype == "int32" and node.op != "Identity"
    return is_only_logged or is_size or outermost_scope(node.name) in continuing_scopes


def _depths(graph: Structure, names: set[str]) -> dict[str, int]:
    """The length of the longest chain that ends at each node."""
    depth: dict[str, int] = defaultdict(int)
    for name in filter(names.__contains__, graph.wiring.ordered):
        depth[name] = 1 + max(map(depth.__getitem__, graph.wiring.producers[name]), default=0)
    return depth
