"""Where data enters a graph and where results leave it. A GraphDef says neither."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable
from typing import TYPE_CHECKING

from tfexplore import protos
from tfexplore.graph.node import Node, outermost_scope
from tfexplore.graph.ops import op_kind
from tfexplore.graph.roles import MACHINERY

if TYPE_CHECKING:
    from tfexplore.graph.graph import Graph

_PLACEHOLDER_OPS = re.compile(r"Placeholder(V2)?|_Arg")
_PREDICTING_OPS = re.compile(r"Softmax|ArgMax|TopK(V2)?")
_WRAPPING_OPS = re.compile(r"Placeholder|_Arg|Const|Identity|NoOp|VarHandleOp|(Mutable)?HashTableV2")
_READING_OPS = re.compile(r"IteratorGetNext(Sync)?|ReaderRead.*")
_NO_RESULT_OPS = re.compile(r"NoOp|Assert|(Ref)?(Switch|Exit|Enter)|Assign.*|_Send|_SINK|_SOURCE")


def likely_inputs(graph: Graph) -> list[str]:
    """The placeholders that the computation reads, else the nodes that read data sets, else foreign sources."""

    def working(is_wanted: Callable[[str], object]) -> list[str]:
        names = graph.of_op(*filter(is_wanted, graph.by_op))
        return [name for name in names if graph.roles[name] not in MACHINERY]

    def is_foreign(op: str) -> bool:
        return op not in protos.op_definitions() and not re.search("Fill|Constant", op)

    placeholders = [name for name in working(_PLACEHOLDER_OPS.fullmatch) if graph[name].dtype != "resource"]
    # TensorFlow's freezing leaves these in place of the variables that a loop took.
    return (
        [name for name in placeholders if "unused_control_flow_input" not in name]
        or working(_READING_OPS.fullmatch)
        or [name for name in working(is_foreign) if not graph[name].inputs]
    )


def likely_outputs(graph: Graph) -> list[str]:
    """The computed nodes that only machinery reads, the one that took the most work first."""
    working = {name for name, role in graph.roles.items() if role not in MACHINERY}
    ends = [name for name in graph.by_name if name in working and working.isdisjoint(graph.wiring.consumers[name])]
    ends = [name for name in ends if name in graph.fed or not graph.fed]
    results = [name for name in ends if _could_be_result(graph[name])]
    if len(working) < len(graph.roles):  # so it was never pruned to its outputs, as freezing does
        results = _without_by_products(graph, results, working) or results
    if not any(graph.roles[name] == "loss" for name in results):
        results += [name for name in ends if graph.roles[name] == "loss" and graph.fed][-1:]
    if not results[1:]:
        return results
    depth = _depths(graph, working)
    # In a training graph, shallow dead ends are unused pieces of input, not results.
    least = max(depth[name] for name in results) / 2 if "gradient" in graph.roles.values() else 0
    return sorted((name for name in results if depth[name] >= least), key=lambda name: -depth[name])


def _could_be_result(node: Node) -> bool:
    graph = node.graph
    return (
        graph.roles[node.name] != "input"
        and op_kind(node.op) not in ("constant", "variable", "input")
        and not _NO_RESULT_OPS.fullmatch(node.op)
        and not any(graph[source].op in ("Switch", "RefSwitch") for source in graph.wiring.producers[node.name])
    )


def _without_by_products(graph: Graph, ends: list[str], working: set[str]) -> list[str]:
    """Libraries leave dead ends: statistics to log, shape arithmetic, and unused values in a scope that goes on."""
    scopes = {outermost_scope(name) for name in ends if "/" in name}
    going_on = {
        scope
        for name in working
        if (scope := outermost_scope(name)) in scopes
        and name in graph.fed
        and any(reader in working and outermost_scope(reader) != scope for reader in graph.wiring.consumers[name])
    }

    def is_by_product(node: Node) -> bool:
        if _PREDICTING_OPS.fullmatch(node.op):
            return False
        is_only_logged = graph.roles[node.name] != "loss" and any(
            node.name not in graph[reader].controls and graph[reader].op != "Identity" for reader in node.consumers
        )
        is_size = node.dtype == "int32" and node.op != "Identity"
        return is_only_logged or is_size or outermost_scope(node.name) in going_on

    return [name for name in ends if not is_by_product(graph[name])]


def _depths(graph: Graph, names: set[str]) -> dict[str, int]:
    """The length of the longest chain that ends at each."""
    depth: dict[str, int] = defaultdict(int)
    for name in filter(names.__contains__, graph.wiring.ordered):
        depth[name] = 1 + max(map(depth.__getitem__, graph.wiring.producers[name]), default=0)
    return depth


def main_part(graph: Graph) -> Graph:
    """Where the work is done: past the wrappers around a SavedModel's one call, or a top level that is empty."""
    if not len(graph) and graph.functions:
        return max(graph.functions.values(), key=lambda function: len(function.called_at_any_depth()))
    part = graph
    for _ in graph.functions:  # bounded, since a function may call itself
        behind = (part[name] for name in part.wiring.upstream(name for name in part.outputs[:1] if name in part))
        working = [node for node in behind if not _WRAPPING_OPS.fullmatch(node.op)]
        if len(working) != 1 or len(working[0].calls) != 1 or op_kind(working[0].op) == "input":
            break
        part = graph.functions[working[0].calls[0]]
    return part
