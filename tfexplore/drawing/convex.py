"""Grouping of the vertices of an acyclic graph, such that the graph of groups is also acyclic."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import TypeVar

import numpy as np

from tfexplore.graph.wiring import Edges, Rows, edges_among, strong_components

Item = TypeVar("Item")


def convex_groups(items: list[Item], keys: Iterable[Hashable], sources: Rows, targets: Rows) -> list[list[Item]]:
    """Group the items by their keys, and split a group wherever a path leaves it and comes back.

    The items must be in topological order. `sources` and `targets` are the edges, as indices into `items`.
    """
    codes: dict[Hashable, int] = {}
    wanted = np.array([codes.setdefault(key, len(codes)) for key in keys])
    groups = defaultdict(list)
    for item, group in zip(items, _group_numbers(wanted, sources, targets).tolist(), strict=True):
        groups[group].append(item)
    return list(groups.values())


def _group_numbers(wanted: Rows, sources: Rows, targets: Rows) -> Rows:
    """Return the group of each vertex. The pieces of split groups are numbered after the wanted groups."""
    count = int(wanted.max(initial=0)) + 1
    cycles = strong_components(count, wanted[sources], wanted[targets])
    is_on_cycle = (np.bincount(cycles) > 1)[cycles[wanted]]
    if not is_on_cycle.any():
        return wanted
    within = cycles[wanted[sources]] == cycles[wanted[targets]]
    cycle_edges = edges_among(is_on_cycle, sources[within], targets[within])
    groups = wanted.copy()
    groups[is_on_cycle] = count + _runs(wanted[is_on_cycle], *cycle_edges)
    return groups


def _runs(wanted: Rows, sources: Rows, targets: Rows) -> Rows:
    """Visit the vertices in topological order, staying in each group as long as possible, and number these runs.

    A group that can be completed is visited first, so that groups are not split unnecessarily.
    """
    forward = Edges(len(wanted), sources, targets)
    ends, bounds, group_of = forward.ends.tolist(), forward.bounds.tolist(), wanted.tolist()
    waits = np.bincount(targets, minlength=len(wanted)).tolist()
    crossing = wanted[targets][wanted[sources] != wanted[targets]]
    group_waits = np.bincount(crossing, minlength=wanted.max() + 1).tolist()
    ready: dict[int, list[int]] = {group: [] for group in group_of}
    for vertex in (vertex for vertex, count in enumerate(waits) if not count):
        ready[group_of[vertex]].append(vertex)
    runs, unblocked, run = [-1] * len(wanted), list[int](), 0
    for earliest in range(len(wanted)):
        while runs[earliest] < 0:
            group, run = unblocked.pop() if unblocked else group_of[earliest], run + 1
            while ready[group]:
                runs[vertex := ready[group].pop()] = run
                for end in ends[bounds[vertex] : bounds[vertex + 1]]:
                    waits[end] -= 1
                    if not waits[end]:
                        ready[group_of[end]].append(end)
                    if group_of[end] != group:
                        group_waits[group_of[end]] -= 1
                        if not group_waits[group_of[end]]:
                            unblocked.append(group_of[end])
    return np.array(runs)
