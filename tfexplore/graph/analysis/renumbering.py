"""Pairs the nodes of two builds of one model. Keras numbers layers across a process, so dense becomes dense_2."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from difflib import SequenceMatcher

from tfexplore.graph.structure import Node, Structure

# If fewer nodes differ only by a number, those are real additions and removals, and names are the better guide.
_MIN_RENUMBERED_SHARE = 0.1
_MAX_NODES_FOR_EXACT_MATCHING = 3000  # Beyond this, the matcher ignores very common nodes as anchors, to stay fast.


def stem(name: str) -> str:
    return re.sub(r"_\d+", "", name)


def paired_names(graph: Structure, other: Structure) -> dict[str, str]:
    """Return the name of each node's counterpart in `other`, or {} if the names already match."""
    ours, theirs = (
        Counter(stem(name) for name in a.by_name if name not in b) for a, b in ((graph, other), (other, graph))
    )
    if (ours & theirs).total() <= _MIN_RENUMBERED_SHARE * len(graph):
        return {}
    keys: list[Callable[[Node], Hashable]] = [_with_shapes, lambda node: (stem(node.name), node.op)]
    names = dict(_pairs(list(graph.by_name.values()), list(other.by_name.values()), keys))
    names = _by_whole_layers(names, other)
    return {name: names.get(name, f"{name}_before" if name in other else name) for name in graph.by_name}


def _by_whole_layers(names: dict[str, str], other: Structure) -> dict[str, str]:
    """Move each pair into the layer where most of its layer's nodes were paired. Similar layers mix up the matcher."""
    votes = Counter(
        scopes for name, match in names.items() for scopes in zip(_scopes(name), _scopes(match), strict=True)
    )
    likeliest = {ours: theirs for (ours, theirs), _ in reversed(votes.most_common())}
    result, taken = dict(names), set(names.values())
    for name, match in names.items():
        moved = match
        for scope, matched_scope in zip(_scopes(name), _scopes(match), strict=True):
            if likeliest[scope] != matched_scope:
                moved = likeliest[scope] + match.removeprefix(matched_scope)
                break
        if moved in other and moved not in taken:
            taken ^= {match, moved}
            result[name] = moved
    return result


def _scopes(name: str) -> list[str]:
    return [name[:end] for end, character in enumerate(name) if character == "/"]


def _with_shapes(node: Node) -> Hashable:
    return stem(node.name), node.op, node.recorded_shape(0)


def _pairs(ours: list[Node], theirs: list[Node], keys: list[Callable[[Node], Hashable]]) -> Iterator[tuple[str, str]]:
    """Align two lists in their order of creation by the first key, and then what is left over by the next keys."""
    if not keys:
        return
    first, second = (list(map(keys[0], nodes)) for nodes in (ours, theirs))
    matcher = SequenceMatcher(None, first, second, autojunk=len(second) > _MAX_NODES_FOR_EXACT_MATCHING)
    blocks = [(0, 0, len(first))] if first == second else list(map(tuple, matcher.get_matching_blocks()))
    names = {ours[i + offset].name: theirs[j + offset].name for i, j, size in blocks for offset in range(size)}
    yield from names.items()
    taken = set(names.values())
    yield from _pairs([n for n in ours if n.name not in names], [n for n in theirs if n.name not in taken], keys[1:])
