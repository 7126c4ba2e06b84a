"""Gives one graph's functions the names that they have in another. TensorFlow numbers them anew at each save."""

import re
from collections import defaultdict
from collections.abc import Iterator

from tfexplore.graph.structure import Structure
from tfexplore.protos.messages import FunctionDef, GraphDef, NodeDef


def aligned(graph: Structure, other: Structure) -> Structure:
    if graph.is_function or not graph.functions or not other.functions:
        return graph
    names = _paired_functions(graph, other)
    proto = GraphDef()
    proto.CopyFrom(graph.proto)
    for node in (*proto.node, *(node for function in proto.library.function for node in function.node_def)):
        _rename_callees(node, names)
    for function in proto.library.function:
        name = function.signature.name = names[function.signature.name]
        if name in other.functions:
            _rename_arguments(function, other.functions[name].arguments)
    return Structure(proto, graph.name, graph.packaging)


def _paired_functions(graph: Structure, other: Structure) -> dict[str, str]:
    """Those that the same node calls are the same; the rest pair off in order, among names that differ by a number."""
    names: dict[str, str] = {}

    def pair(ours: str, theirs: str) -> None:
        pending = [(ours, theirs)]
        while pending:
            ours, theirs = pending.pop()
            if ours not in names and theirs not in names.values():
                names[ours] = theirs
                pending += _called_alike(graph.functions[ours], other.functions[theirs])

    for ours, theirs in _called_alike(graph, other):
        pair(ours, theirs)
    unpaired = defaultdict(list)
    for name in sorted(other.functions, key=_number):
        unpaired[_stem(name)].append(name)
    for name in sorted(graph.functions, key=_number):
        for candidate in sorted(unpaired[_stem(name)], key=name.__ne__):
            pair(name, candidate)
    taken = set(names.values())
    return {name: names.get(name, f"{name}_before" if name in taken else name) for name in graph.functions}


def _called_alike(graph: Structure, other: Structure) -> Iterator[tuple[str, str]]:
    for name in filter(other.by_name.__contains__, graph.callers):
        calls = zip(graph[name].calls, other[name].calls, strict=False)
        yield from ((ours, theirs) for ours, theirs in calls if _stem(ours) == _stem(theirs))


def _stem(name: str) -> str:
    return re.sub(r"_\d+", "", name)


def _number(name: str) -> tuple[int, str]:
    return len(name), name


def _rename_callees(node: NodeDef, names: dict[str, str]) -> None:
    node.op = names.get(node.op, node.op)
    for attr in node.attr.values():
        for function in (attr.func, *attr.list.func):
            if function.name in names:
                function.name = names[function.name]


def _rename_arguments(function: FunctionDef, wanted: list[str]) -> None:
    """Captured variables are numbered too."""
    arguments = function.signature.input_arg
    if [_stem(argument.name) for argument in arguments] != list(map(_stem, wanted)):
        return
    names = {argument.name: name for argument, name in zip(arguments, wanted, strict=True)}
    for argument in arguments:
        argument.name = names[argument.name]
    for node in function.node_def:
        node.input[:] = [names.get(name, name) for name in node.input]
