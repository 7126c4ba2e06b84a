"""Matching of the functions of two graphs. This is needed because TensorFlow renumbers functions at each save."""

import re
from collections import defaultdict
from collections.abc import Iterator

from tfexplore.graph.nodedefs import rename_callees
from tfexplore.graph.structure import Structure
from tfexplore.protos.messages import FunctionDef, GraphDef


def aligned(graph: Structure, other: Structure) -> Structure:
    """Return a copy of `graph` in which each function has the name of the matching function in `other`."""
    if graph.is_function or not graph.functions or not other.functions:
        return graph
    names = _paired_functions(graph, other)
    proto = GraphDef()
    proto.CopyFrom(graph.proto)
    for node in (*proto.node, *(node for function in proto.library.function for node in function.node_def)):
        rename_callees(node, names)
    for function in proto.library.function:
        name = function.signature.name = names[function.signature.name]
        if name in other.functions:
            _rename_arguments(function, other.functions[name].arguments)
    return Structure(proto, graph.name, graph.packaging)


def _paired_functions(graph: Structure, other: Structure) -> dict[str, str]:
    """Return a new name for each function of `graph`: the name of its match in `other`, if it has one.

    Two functions match if the same node calls them. The remaining functions are matched in order, among names that
    differ only by a number.
    """
    names: dict[str, str] = {}

    def pair(ours: str, theirs: str) -> None:
        pending = [(ours, theirs)]
        while pending:
            ours, theirs = pending.pop()
            if ours not in names and theirs not in names.values():
                names[ours] = theirs
                pending += _matching_callees(graph.functions[ours], other.functions[theirs])

    for ours, theirs in _matching_callees(graph, other):
        pair(ours, theirs)
    unpaired = defaultdict(list)
    for name in sorted(other.functions, key=_numeric_order):
        unpaired[_stem(name)].append(name)
    for name in sorted(graph.functions, key=_numeric_order):
        for candidate in sorted(unpaired[_stem(name)], key=name.__ne__):
            pair(name, candidate)
    taken = set(names.values())
    return {name: names.get(name, f"{name}_before" if name in taken else name) for name in graph.functions}


def _matching_callees(graph: Structure, other: Structure) -> Iterator[tuple[str, str]]:
    """Yield the pairs of similarly named functions that the same node calls in the two graphs."""
    for name in filter(other.by_name.__contains__, graph.callers):
        calls = zip(graph[name].calls, other[name].calls, strict=False)
        yield from ((ours, theirs) for ours, theirs in calls if _stem(ours) == _stem(theirs))


def _stem(name: str) -> str:
    return re.sub(r"_\d+", "", name)


def _numeric_order(name: str) -> tuple[int, str]:
    return len(name), name


def _rename_arguments(function: FunctionDef, wanted: list[str]) -> None:
    """Give a function's arguments the `wanted` names, if they differ only by number, as captured variables do."""
    arguments = function.signature.input_arg
    if [_stem(argument.name) for argument in arguments] != list(map(_stem, wanted)):
        return
    names = {argument.name: name for argument, name in zip(arguments, wanted, strict=True)}
    for argument in arguments:
        argument.name = names[argument.name]
    for node in function.node_def:
        node.input[:] = [names.get(name, name) for name in node.input]
