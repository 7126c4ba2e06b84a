"""Finds the node that a profile's row names, through any calls."""

import re
from collections.abc import Iterator, Sequence

from tfexplore.graph.op_types import op_category
from tfexplore.graph.structure import Node, Structure

# How the runtime and its optimizers name what they add or rewrite.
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
_WITHIN_A_BRANCH = re.compile(r"^\w+/_\d+/")  # as in while/body/_1/MatMul


def chain_to_row(name: str, op: str, graph: Structure, wrappers: Sequence[Node]) -> list[Node]:
    """The calls from the outermost inwards, and last the row's node, or else the call or loop that it lies in.

    TensorFlow puts a call's name before those of its ops only if it inlined that call, so a name may start within any
    of the `wrappers`.
    """
    starts = [graph, *(graph.functions[call.calls[0]] for call in wrappers)]
    found = [(depth, chain) for depth, start in enumerate(starts) if (chain := _chain_from(start, name, op))]
    chains = [[*wrappers[:depth], *chain] for depth, chain in found]
    # Another signature's call has the same name as a wrapper, but leads less far.
    return max(chains, key=lambda chain: (not chain[-1].calls, len(chain)), default=[])


def _chain_from(part: Structure, name: str, op: str) -> list[Node]:
    for candidate in _candidates(name):
        if candidate in part and (candidate != name or _could_be(part[candidate].op, op)):
            return [part[candidate]]
    for slash in re.finditer("/", name):
        if (caller := name[: slash.start()]) in part and (calls := part[caller].calls):
            rest = name[slash.end() :] if len(calls) == 1 else _WITHIN_A_BRANCH.sub("", name[slash.end() :])
            inner = (_chain_from(part.functions[callee], rest, op) for callee in calls)
            return [part[caller], *next(filter(None, inner), [])]
    return []


def _could_be(graph_op: str, timed_op: str) -> bool:
    """The same name on another sort of op is a coincidence, unless a fused or folded op took the name."""
    return op_category(graph_op) == op_category(timed_op) or timed_op.startswith("_") or timed_op in ("Const", "<>")


def _candidates(name: str) -> Iterator[str]:
    yield name
    if tensors := re.fullmatch(r"\[(.*)\](?::\w+)?", name):  # TFLite's log of a converted graph keeps its names
        yield from (tensor.strip().replace(":", "_") for tensor in re.split(r"[;,\t]", tensors[1]))
    yield from (match[1] for pattern in _DECORATIONS if (match := pattern.fullmatch(name)))
