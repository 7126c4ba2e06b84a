"""Graph traversal algorithms. They do not use recursion, and they terminate on graphs with cycles."""

from collections.abc import Callable, Container, Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import Self, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csgraph, csr_array

Vertex = TypeVar("Vertex", bound=Hashable)
Mask: TypeAlias = NDArray[np.bool_]  # One flag per node.
Rows: TypeAlias = NDArray[np.intp]


def reach(starts: Iterable[Vertex], neighbours: Callable[[Vertex], Iterable[Vertex]]) -> set[Vertex]:
    """Return the start vertices and all the vertices that can be reached from them."""
    found: set[Vertex] = set()
    frontier = set(starts)
    while frontier:
        found |= frontier
        frontier = set(chain.from_iterable(map(neighbours, frontier))) - found
    return found


def in_dependency_order(items: Iterable[Vertex], needs: Callable[[Vertex], Iterable[Vertex]]) -> list[Vertex]:
    """Return the items and their dependencies in topological order. An edge that would close a cycle is ignored."""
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
    """Return the rows 0 to `count - 1` in topological order, given the edges between them."""
    if (sources < targets).all():
        return np.arange(count)
    needs = Edges(count, targets, sources)
    ends, bounds = needs.ends.tolist(), needs.bounds.tolist()
    return np.array(in_dependency_order(range(count), lambda row: ends[bounds[row] : bounds[row + 1]]))


def strong_components(count: int, sources: Rows, targets: Rows) -> Rows:
    """Return the strongly connected component of each row. Two rows share a component if they are on one cycle."""
    edges = csr_array((np.ones(len(sources), bool), (sources, targets)), shape=(count, count))
    edges.sum_duplicates()  # SciPy 1.13 keeps duplicate edges, and connected_components then hangs.
    return np.asarray(csgraph.connected_components(edges, connection="strong")[1])


class Edges:
    """The edges between rows, indexed so that they can be followed quickly in one direction."""

    def __init__(self, count: int, starts: Rows, ends: Rows) -> None:
        order = np.argsort(starts, kind="stable")
        self.starts, self.ends = starts[order], ends[order]
        self.counts = np.bincount(starts, minlength=count)
        self.bounds = np.concatenate([[0], np.cumsum(self.counts)])

    def first(self, starts: Mask) -> Rows:
        """Return the end of the first edge from each row in `starts`. Each of those rows must have an edge."""
        return np.take(self.ends, self.bounds[:-1][starts])

    def leading_to(self, ends: Mask) -> Mask:
        """Return a mask of the rows that have an edge to any row in `ends`."""
        return np.bincount(self.starts[ends[self.ends]], minlength=len(ends)) > 0

    def reach(self, starts: Mask, stop_at: Mask | None = None) -> Mask:
        """Return a mask of `starts` and the rows reachable from them. Edges that leave `stop_at` are not followed."""
        if not starts.any():
            return starts
        ends = self.ends if stop_at is None else np.where(stop_at[self.starts], self.starts, self.ends)
        origin = len(starts)  # An extra row with an edge to every start, so that one search is enough.
        ends = np.concatenate([ends, np.flatnonzero(starts)])
        edges = csr_array((np.ones(len(ends)), ends, np.append(self.bounds, len(ends))), shape=(origin + 1,) * 2)
        reached = np.zeros(origin + 1, bool)
        reached[csgraph.breadth_first_order(edges, origin, return_predecessors=False)] = True
        return reached[:origin]


class _Neighbours(dict[str, tuple[str, ...]]):
    """The neighbours of each node, computed on first lookup. Use indexing only, because the dict starts empty."""

    def __init__(self, names: Sequence[str], rows: Mapping[str, int], edges: Edges) -> None:
        self._names, self._rows, self._edges = names, rows, edges

    def __missing__(self, name: str) -> tuple[str, ...]:
        row, edges = self._rows[name], self._edges
        ends = dict.fromkeys(edges.ends[edges.bounds[row] : edges.bounds[row + 1]].tolist())
        return self.setdefault(name, tuple(map(self._names.__getitem__, ends)))


class Wiring:
    """The connections between nodes.

    Use `producers` and `consumers` to look up a few nodes by name. Use `backward` and `forward` to work on all the rows
    at once.
    """

    def __init__(self, names: Sequence[str], rows: Mapping[str, int], sources: Rows, targets: Rows) -> None:
        self._names = names
        self.backward, self.forward = Edges(len(names), targets, sources), Edges(len(names), sources, targets)
        self.producers = _Neighbours(names, rows, self.backward)
        self.consumers = _Neighbours(names, rows, self.forward)

    @classmethod
    def of(cls, inputs: Mapping[str, Iterable[str]]) -> Self:
        """Build the wiring from each node's input names. Inputs that refer to no node are ignored."""
        rows = {name: row for row, name in enumerate(inputs)}
        edges = [(rows[source], row) for name, row in rows.items() for source in inputs[name] if source in rows]
        return cls(list(inputs), rows, *np.array(edges, int).reshape(-1, 2).T)

    def upstream(self, names: Iterable[str], stop_at: Container[str] = ()) -> set[str]:
        """Return the given nodes and their ancestors. The search includes nodes in `stop_at`, but ends at them."""
        return reach(names, lambda name: () if name in stop_at else self.producers[name])

    def downstream(self, names: Iterable[str], stop_at: Container[str] = ()) -> set[str]:
        """Return the given nodes and their descendants. The search includes nodes in `stop_at`, but ends at them."""
        return reach(names, lambda name: () if name in stop_at else self.consumers[name])

    @cached_property
    def ordered(self) -> list[str]:
        """The names of all the nodes, in topological order."""
        rows = ordered_rows(len(self._names), self.backward.ends, self.backward.starts)
        return list(map(self._names.__getitem__, rows.tolist()))


def edges_among(chosen: Mask, sources: Rows, targets: Rows) -> tuple[Rows, Rows]:
    """Return the sources and targets of the edges between the chosen rows, with those rows renumbered from 0."""
    numbers, kept = np.cumsum(chosen) - 1, chosen[sources] & chosen[targets]
    return numbers[sources[kept]], numbers[targets[kept]]
