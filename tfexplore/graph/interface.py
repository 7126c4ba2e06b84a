"""Where data enters a graph and where results leave it. A GraphDef says neither."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from tfexplore import protos
from tfexplore.graph.op_kinds import op_kind
from tfexplore.graph.roles import MACHINERY

if TYPE_CHECKING:
    from tfexplore.graph.graph import Graph

_READING_OPS = re.compile(r"IteratorGetNext(Sync)?|ReaderRead.*")
_NO_RESULT_OPS = re.compile(r"NoOp|Assert|(Ref)?(Switch|Exit|Enter)|Assign.*|_Send|_SINK|_SOURCE")


def likely_inputs(graph: Graph) -> list[str]:
    """The placeholders that the computation reads, else the nodes that read data sets."""
    working = [node for name, node in graph.by_name.items() if graph.roles[name] not in MACHINERY]
    placeholders = [node.name for node in working if node.op in ("Placeholder", "PlaceholderV2", "_Arg")]
    foreign = [node.name for node in working if node.op not in protos.op_definitions() and not node.inputs]
    fillers = [name for name in foreign if not re.search("Fill|Constant", graph[name].op)]
    return placeholders or [node.name for node in working if _READING_OPS.fullmatch(node.op)] or fillers


def likely_outputs(graph: Graph) -> list[str]:
    """The computed nodes that only machinery reads, the one that took the most work first."""
    roles, consumers = graph.roles, graph.wiring.consumers

    trains = "gradient" in roles.values()

    def is_result(name: str) -> bool:
        node = graph[name]
        readers = {roles[reader] for reader in consumers[name] if name not in graph[reader].controls}
        return (
            roles[name] in ("model", "loss", "augmentation")
            and readers <= {"optimizer", "summary"}
            and (not readers or roles[name] == "loss")  # a statistic that is only logged is no result
            and not (trains and node.dtype == "int32")  # a leftover of shape arithmetic
            and op_kind(node.op) not in ("constant", "variable", "input")
            and not _NO_RESULT_OPS.fullmatch(node.op)
            and not any(graph[source].op in ("Switch", "RefSwitch") for source in graph.wiring.producers[name])
        )

    def is_last_of_loss(name: str) -> bool:
        return name in fed and all(roles[reader] != "loss" for reader in consumers[name])

    fed = graph.wiring.downstream(name for name, role in roles.items() if role == "input")
    depth: dict[str, int] = {}
    for name in graph.wiring.ordered():
        depth[name] = 1 + max((depth.get(source, 0) for source in graph.wiring.producers[name]), default=0)
    results = [name for name in graph.by_name if (name in fed or not fed) and is_result(name)]
    results = results or [name for name in graph.by_name if roles[name] == "loss" and is_last_of_loss(name)]
    deepest = max((depth[name] for name in results), default=0)
    # In a training graph, shallow dead ends are unused pieces of input, not results.
    return sorted((name for name in results if not trains or 2 * depth[name] >= deepest), key=lambda n: -depth[n])
