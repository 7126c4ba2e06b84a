"""Finds the node that a row of a profile refers to, even inside function calls."""

import re
from collections.abc import Iterator, Sequence
from functools import partial

from tfexplore.graph.calls import follow_name
from tfexplore.graph.op_types import op_category
from tfexplore.graph.structure import Node, Structure

# The runtime and its optimizers use these patterns to name the nodes that they add or rewrite.
_DECORATIONS = [
    re.compile(pattern)
    for pattern in (
        r"_(?:arg|retval|recv|send)_(.+?)(?:_\d+){1,2}",
        r"(.+?)(?:/_\d+(?:__cf__\d+)?)+",
        r"(.+) \[(?:Kernel|MemCpy)\]",
        r"(?:ConstantFolding(?:Ctrl)?|Func)/(.+?)(?:-folded-\d+|_\d+)?",
        r"(.+?)-\d+(?:-\d+)?-\w+-LayoutOptimizer",
        r"(.+):\w+",
    )
]


def chain_to_row(name: str, op: str, graph: Structure, wrappers: Sequence[Node]) -> list[Node]:
    """Return the calls that lead to a row's node, followed by that node or by the call or loop that contains it.

    TensorFlow prefixes an op's name with that of its call only if it inlined the call, so a name may start inside any
    of the `wrappers`.
    """
    starts = [graph, *(graph.functions[call.calls[0]] for call in wrappers)]
    found = [follow_name(start, name, partial(_find_node, op=op)) for start in starts]
    chains = [[*wrappers[:depth], *chain] for depth, chain in enumerate(found) if chain]
    # The call of another signature can have the same name as a wrapper, but its chain is shorter.
    return max(chains, key=lambda chain: (not chain[-1].calls, len(chain)), default=[])


def _find_node(part: Structure, name: str, op: str) -> Node | None:
    nodes = (part[candidate] for candidate in _candidates(name) if candidate in part)
    return next((node for node in nodes if node.name != name or _ops_match(node.op, op)), None)


def _ops_match(graph_op: str, timed_op: str) -> bool:
    """Return False if a shared name is a coincidence. A fused or folded op keeps the name of a different op."""
    return op_category(graph_op) == op_category(timed_op) or timed_op.startswith("_") or timed_op in ("Const", "<>")


def _candidates(name: str) -> Iterator[str]:
    yield name
    if tensors := re.fullmatch(r"\[(.*)\](?::\w+)?", name):  # A converted model keeps the graph's names.
        yield from (tensor.strip().replace(":", "_") for tensor in re.split(r"[;,\t]", tensors[1]))
    yield from (match[1] for pattern in _DECORATIONS if (match := pattern.fullmatch(name)))
