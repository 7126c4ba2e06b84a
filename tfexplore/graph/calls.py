"""Follows chains of function calls. A chain lists call nodes from the outermost inwards."""

import re
from collections.abc import Callable, Container, Iterable, Iterator

from tfexplore import limits
from tfexplore.graph import op_types
from tfexplore.graph.graph import Graph
from tfexplore.graph.op_types import Category, OpSet, op_category
from tfexplore.graph.structure import Node, Structure
from tfexplore.graph.tensors import Tensor

_WRAPPING_OPS = op_types.ARGUMENTS | OpSet(r"Const|Identity|NoOp|VarHandleOp|(Mutable)?HashTableV2")
_BRANCH_PREFIX = re.compile(r"^\w+/_\d+/")  # For example, "body/_1/" in "while/body/_1/MatMul".


def call_chains(callers: Iterable[Node]) -> Iterator[tuple[list[Node], Structure]]:
    """Yield each function that these nodes call, directly or through plain calls, with the first chain to it."""
    pending = [[node] for node in callers if node.calls][::-1]
    seen: set[str] = set()
    while pending:
        chain = pending.pop()
        function = chain[-1].graph.functions[chain[-1].calls[0]]
        if function.name not in seen:
            seen.add(function.name)
            yield chain, function
            calls = [function[name] for name in function.of_any(op_types.CALLS) if function[name].calls]
            pending += [[*chain, call] for call in reversed(calls)]


def follow_name(part: Structure, name: str, find: Callable[[Structure, str], Node | None]) -> list[Node]:
    """Resolve a name such as "outer_call/inner_call/MatMul" to its calls, followed by the node.

    `find` looks up the rest of the name in one graph or function. If it never succeeds, the chain ends with the
    innermost call or loop that the name mentions, and is empty if there is none.
    """
    if node := find(part, name):
        return [node]
    for slash in re.finditer("/", name):
        caller, rest = name[: slash.start()], name[slash.end() :]
        if caller in part and (callees := part[caller].calls):
            rest = rest if len(callees) == 1 else _BRANCH_PREFIX.sub("", rest)
            inner = (follow_name(part.functions[callee], rest, find) for callee in callees)
            return [part[caller], *next(filter(None, inner), [])]
    return []


def wrapping_calls(graph: Graph, signature: str | None = None) -> list[Node]:
    """Return the chain of calls that only wrap a model, such as those that a SavedModel's signature adds."""
    served = graph.signatures[signature]["outputs"].values() if signature else ()
    outputs = [Tensor.named(tensor).node for tensor in served] or graph.outputs
    calls: list[Node] = []
    part = graph
    for _ in graph.functions:  # The loop is bounded because a function may call itself.
        columns = part.columns
        upstream = part.wiring.backward.reach(columns.mask_of(part[name].name for name in outputs[:1] if name in part))
        working = [part[name] for name in columns.named(upstream & ~columns.has_op(_WRAPPING_OPS))[:2]]
        if len(working) != 1 or len(working[0].calls) != 1 or op_category(working[0].op) is Category.INPUT:
            break
        calls += working
        part = graph.functions[working[0].calls[0]]
        outputs = part.outputs
    return calls


def producer(node: Node, port: int, skipped: Container[str]) -> tuple[Node, int]:
    """Return the node and port that compute a tensor, looking into calls and past ops of the `skipped` types."""
    for _ in range(limits.INLINED_OPS):  # The loop is bounded because a damaged graph may have a cycle.
        part = node.graph
        if node.op in op_types.CALLS and node.calls:
            part = part.functions[node.calls[0]]
            sources = part.returns[port:]
        else:
            sources = node.sources if node.op in skipped else []
        if not sources or sources[0].node not in part:
            break
        node, port = part[sources[0].node], sources[0].port
    return node, port


def main_part(graph: Graph, signature: str | None = None) -> Graph:
    """Return the graph or function that does the real work, skipping wrapper calls and an empty top level."""
    if not len(graph) and graph.functions:
        return max(graph.functions.values(), key=lambda function: len(function.called_at_any_depth()))
    calls = wrapping_calls(graph, signature)
    return graph.functions[calls[-1].calls[0]] if calls else graph
