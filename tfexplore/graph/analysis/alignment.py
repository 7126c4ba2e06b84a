"""Matches the functions and nodes of two graphs, which TensorFlow and Keras renumber at each save or build."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from tfexplore.graph.analysis.renumbering import paired_names, stem
from tfexplore.graph.nodedefs import rename_callees
from tfexplore.graph.structure import Structure
from tfexplore.protos.messages import FunctionDef, GraphDef, NodeDef


def aligned(graph: Structure, other: Structure) -> Structure:
    """Return a copy of `graph` in which each function and node has the name of its match in `other`."""
    if graph.is_function:
        return graph
    top_level = paired_names(graph, other)
    if not top_level and not (graph.functions and other.functions):
        return graph
    proto = GraphDef()
    proto.CopyFrom(graph.proto)
    _rename_nodes(proto.node, top_level)
    names = _paired_functions(Structure(proto), other)
    for node in (*proto.node, *(node for function in proto.library.function for node in function.node_def)):
        rename_callees(node, names)
    for function in proto.library.function:
        original = graph.functions[function.signature.name]
        name = function.signature.name = names[function.signature.name]
        if name in other.functions:
            _rename_inside(function, original, other.functions[name])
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
        unpaired[stem(name)].append(name)
    for name in sorted(graph.functions, key=_numeric_order):
        for candidate in sorted(unpaired[stem(name)], key=name.__ne__):
            pair(name, candidate)
    taken = set(names.values())
    return {name: names.get(name, f"{name}_before" if name in taken else name) for name in graph.functions}


def _matching_callees(graph: Structure, other: Structure) -> Iterator[tuple[str, str]]:
    """Yield the pairs of similarly named functions that the same node calls in the two graphs."""
    for name in filter(other.by_name.__contains__, graph.callers):
        calls = zip(graph[name].calls, other[name].calls, strict=False)
        yield from ((ours, theirs) for ours, theirs in calls if stem(ours) == stem(theirs))


def _numeric_order(name: str) -> tuple[int, str]:
    return len(name), name


def _rename_inside(function: FunctionDef, original: Structure, other: Structure) -> None:
    names = paired_names(original, other)
    if list(map(stem, original.arguments)) == list(map(stem, other.arguments)):  # These include captured variables.
        names |= zip(original.arguments, other.arguments, strict=True)
    for argument in function.signature.input_arg:
        argument.name = names.get(argument.name, argument.name)
    _rename_nodes(function.node_def, names)
    for results in (function.ret, function.control_ret):
        results.update({key: _renamed(written, names) for key, written in results.items()})


def _rename_nodes(nodes: Iterable[NodeDef], names: dict[str, str]) -> None:
    for node in nodes if names else ():
        node.name = names.get(node.name, node.name)
        node.input[:] = [_renamed(written, names) for written in node.input]


def _renamed(written: str, names: dict[str, str]) -> str:
    """Rename the node in an input such as ^node or node:output:0."""
    name = written.lstrip("^").partition(":")[0]
    return written.replace(name, names.get(name, name), 1)
