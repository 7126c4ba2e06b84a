"""Walks over a graph's connections. None recurses, and all survive cycles."""

from collections import defaultdict
from collections.abc import Callable, Container, Hashable, Iterable, Mapping, Sequence
from typing import TypeVar

Item = TypeVar("Item", bound=Hashable)


def reach(starts: Iterable[Item], neighbours: Callable[[Item], Iterable[Item]]) -> set[Item]:
    """The starts and all that can be reached from them."""
    found = set(starts)
    pending = list(found)
    while pending:
        for neighbour in neighbours(pending.pop()):
            if neighbour not in found:
                found.add(neighbour)
                pending.append(neighbour)
    return found


def in_dependency_order(items: Iterable[Item], needs: Callable[[Item], Iterable[Item]]) -> list[Item]:
    """The items and what they need, each after its needs. A cycle is cut where it is met."""
    ordered: list[Item] = []
    seen: set[Item] = set()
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
        self.producers = {
            name: [source for source in dict.fromkeys(sources) if source in inputs] for name, sources in inputs.items()
        }
        consumers = defaultdict(list)
        for name, sources in self.producers.items():
            for source in sources:
                consumers[source].append(name)
        self.consumers: dict[str, Sequence[str]] = {name: consumers.get(name, ()) for name in inputs}

    def upstream(self, names: Iterable[str], stop_at: Container[str] = ()) -> set[str]:
        """The names and their ancestors, not looking past `stop_at`."""
        return reach(names, lambda name: () if name in stop_at else self.producers[name])

    def downstream(self, names: Iterable[str], stop_at: Container[str] = ()) -> set[str]:
        return reach(names, lambda name: () if name in stop_at else self.consumers[name])

    def ordered(self) -> list[str]:
        return in_dependency_order(self.producers, self.producers.__getitem__)
