"""Walks over a graph's connections. None recurses, and all survive cycles."""

from collections.abc import Callable, Container, Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import Self, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csgraph, csr_array

Vertex = TypeVar("Vertex", bound=Hashable)
Mask: TypeAlias = NDArray[np.bool_]  # a flag for each row
Rows: TypeAlias = NDArray[np.intp]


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


def ordered_rows(count: int, sources: Rows, targets: Rows) -> Rows:
    """`in_dependency_order` for rows."""
    if (sources < targets).all():
        return np.arange(count)
    needs = Edges(count, targets, sources)
    ends, bounds = needs.ends.tolist(), needs.bounds.tolist()
    return np.array(in_dependency_order(range(count), lambda row: ends[bounds[row] : bounds[row + 1]]))


def cycles_of(count: int, sources: Rows, targets: Rows) -> Rows:
    """A number for each row, which it shares with just the rows that lie on a cycle with it."""
    edges = csr_array((np.ones(len(sources), bool), (sources, targets)), shape=(count, count))
    edges.sum_duplicates()  # which SciPy 1.13 leaves in, and then never returns
    return np.asarray(csgraph.connected_components(edges, connection="strong")[1])


class Edges:
    """Edges between rows, to be followed in one direction."""

    def __init__(self, count: int, starts: Rows, ends: Rows) -> None:
        order = np.argsort(starts, kind="stable")
        self.starts, self.ends = starts[order], ends[order]
        self.counts = np.bincount(starts, minlength=count)
        self.bounds = np.concatenate([[0], np.cumsum(self.counts)])

    def first(self, starts: Mask) -> Rows:
        """Where the first edge from each of these leads. Each must have one."""
        return np.take(self.ends, self.bounds[:-1][starts])

    def leading_to(self, ends: Mask) -> Mask:
        """The rows with an edge to one of these."""
        return np.bincount(self.starts[ends[self.ends]], minlength=len(ends)) > 0

    def reach(self, starts: Mask, stop_at: Mask | None = None) -> Mask:
        """The starts and all that can be reached from them, not looking past `stop_at`."""
        if not starts.any():
            return starts
        ends = self.ends if stop_at is None else np.where(stop_at[self.starts], self.starts, self.ends)
        origin = len(starts)  # one more row, which leads to every start
        ends = np.concatenate([ends, np.flatnonzero(starts)])
        edges = csr_array((np.ones(len(ends)), ends, np.append(self.bounds, len(ends))), shape=(origin + 1,) * 2)
        reached = np.zeros(origin + 1, bool)
        reached[csgraph.breadth_first_order(edges, origin, return_predecessors=False)] = True
        return reached[:origin]


class _Neighbours(dict[str, tuple[str, ...]]):
    """Each node's neighbours by name, worked out when first looked up. So only indexing is of use."""

    def __init__(self, names: Sequence[str], rows: Mapping[str, int], edges: Edges) -> None:
        self._names, self._rows, self._edges = names, rows, edges

    def __missing__(self, name: str) -> tuple[str, ...]:
        row, edges = self._rows[name], self._edges
        ends = dict.fromkeys(edges.ends[edges.bounds[row] : edges.bounds[row + 1]].tolist())
        return self.setdefault(name, tuple(map(self._names.__getitem__, ends)))


class Wiring:
    """Who feeds whom: by name for a few nodes, and by row, through `backward` and `forward`, for all at once."""

    def __init__(self, names: Sequence[str], rows: Mapping[str, int], sources: Rows, targets: Rows) -> None:
        self._names = names
        self.backward, self.forward = Edges(len(names), targets, sources), Edges(len(names), sources, targets)
        self.producers = _Neighbours(names, rows, self.backward)
        self.consumers = _Neighbours(names, rows, self.forward)

    @classmethod
    def of(cls, inputs: Mapping[str, Iterable[str]]) -> Self:
        """Inputs that name no node are left out."""
        rows = {name: row for row, name in enumerate(inputs)}
        edges = [(rows[source], row) for name, row in rows.items() for source in inputs[name] if source in rows]
        return cls(list(inputs), rows, *np.array(edges, int).reshape(-1, 2).T)

    def upstream(self, names: Iterable[str], stop_at: Container[str] = ()) -> set[str]:
        """The names and their ancestors, not looking past `stop_at`."""
        return _walk(self.producers, names, stop_at)

    def downstream(self, names: Iterable[str], stop_at: Container[str] = ()) -> set[str]:
        return _walk(self.consumers, names, stop_at)

    @cached_property
    def ordered(self) -> list[str]:
        rows = ordered_rows(len(self._names), self.backward.ends, self.backward.starts)
        return list(map(self._names.__getitem__, rows.tolist()))


def edges_among(chosen: Mask, sources: Rows, targets: Rows) -> tuple[Rows, Rows]:
    """The edges between the chosen rows, which are numbered anew from 0."""
    numbers, kept = np.cumsum(chosen) - 1, chosen[sources] & chosen[targets]
    return numbers[sources[kept]], numbers[targets[kept]]


def _walk(links: Mapping[str, Iterable[str]], names: Iterable[str], stop_at: Container[str]) -> set[str]:
    if not stop_at:
        return reach(names, links.__getitem__)
    return reach(names, lambda name: () if name in stop_at else links[name])
