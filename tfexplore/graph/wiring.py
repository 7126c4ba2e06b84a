"""Walks over a graph's connections. None recurses, and all survive cycles."""

from collections import defaultdict
from collections.abc import Callable, Container, Hashable, Iterable, Mapping
from functools import cached_property
from itertools import chain
from typing import TypeVar

Vertex = TypeVar("Vertex", bound=Hashable)


def reach(starts: Iterable[Vertex], neighbours: Callable[[Vertex], Iterable[Vertex]]) -> set[Vertex]:
    """The starts and all that can be reached from them."""
    found: set[Vertex] = set()
    frontier = set(starts)
    while frontier:
        found |= frontier
        frontier = set(chain.from_iterable(map(neighbours, frontier))) - found
    return found


def in_dependency_order(items: Iterable[Vertex], needs: Callable[[Vertex], Iterable[Vertex]]) -> list[Vertex]:
    """The items and what they need, each after its needs. A cycle is cut where it is met."""
    ordered: list[Vertex] = []
    seen: set[Vertex] = set()
    for start in items:
        if start in seen:
            continue
        seen.add(start)
        trail = [(start, iter(needs(start)))]
        while trail:
            for need in trail[-1][1]:
                if need not in seen:
                    seen.add(need)
                    trail.append((need, iter(needs(need))))
                    break
            else:
                ordered.append(trail.pop()[0])
    return ordered


class Wiring:
    """Who feeds whom, by name. Inputs that name no node are left out."""

    def __init__(self, inputs: Mapping[str, Iterable[str]]) -> None:
        # Tuples of strings are left alone by the garbage collector, which would walk a list for each node many times.
        self.producers = {
            name: tuple([source for source in dict.fromkeys(sources) if source in inputs])
            for name, sources in inputs.items()
        }
        consumers = defaultdict(list)
        for name, sources in self.producers.items():
            for source in sources:
                consumers[source].append(name)
        self.consumers = {name: tuple(consumers.pop(name, ())) for name in inputs}

    def upstream(self, names: Iterable[str], stop_at: Container[str] = ()) -> set[str]:
        """The names and their ancestors, not looking past `stop_at`."""
        return _walk(self.producers, names, stop_at)

    def downstream(self, names: Iterable[str], stop_at: Container[str] = ()) -> set[str]:
        return _walk(self.consumers, names, stop_at)

    @cached_property
    def ordered(self) -> list[str]:
        return in_dependency_order(self.producers, self.producers.__getitem__)


def _walk(links: Mapping[str, Iterable[str]], names: Iterable[str], stop_at: Container[str]) -> set[str]:
    if not stop_at:
        return reach(names, links.__getitem__)
    return reach(names, lambda name: () if name in stop_at else links[name])
