"""Groups the vertices of an acyclic graph so that the groups form no cycle either."""

import numpy as np

from tfexplore.graph.wiring import Edges, Rows, cycles_of, edges_among


def convex_groups(wanted: Rows, sources: Rows, targets: Rows) -> Rows:
    """Each vertex's group: the wanted one or, where a path leaves that and comes back, a piece of it.

    Vertices are numbered so that every edge leads to a later one. Pieces are numbered after the wanted groups.
    """
    count = int(wanted.max(initial=0)) + 1
    cycles = cycles_of(count, wanted[sources], wanted[targets])
    is_tangled = (np.bincount(cycles) > 1)[cycles[wanted]]
    if not is_tangled.any():
        return wanted
    within = cycles[wanted[sources]] == cycles[wanted[targets]]
    groups = wanted.copy()
    groups[is_tangled] = count + _runs(wanted[is_tangled], *edges_among(is_tangled, sources[within], targets[within]))
    return groups


def _runs(wanted: Rows, sources: Rows, targets: Rows) -> Rows:
    """Executes the vertices, staying in a group as long as it can, and numbers those stays.

    A group that can run to its end goes first, so that no more are cut than need be.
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
