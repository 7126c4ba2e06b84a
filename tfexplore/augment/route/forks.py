"""Every place where a run's way can fork, whatever form the fork takes."""

from collections.abc import Iterator
from typing import NamedTuple

from tfexplore.augment.route.route import Route, When
from tfexplore.augment.steps.planning import masked_flips
from tfexplore.graph.tensors import Tensor
from tfexplore.program.branches import Selector
from tfexplore.program.program import Op


class Gate(NamedTuple):
    selector: Selector
    branches: frozenset[int]  # those that lead somewhere
    guard: When  # on which the gate itself matters
    op: Op


def gates_of(route: Route, output: Tensor) -> list[Gate]:
    """The forks on the image's route, and those behind its settings, such as the size to resize to."""
    flow = route.flow
    found = []
    for op in flow.in_order(flow.behind([output], stop_at={route.entry.tensor.node})):
        guard = route.open_conditions(list(flow.branches.around(op)))
        if guard is None:
            continue
        guard |= route.when.get(op.name, frozenset())
        sides: dict[Selector, set[int]] = {}
        for selector, branch in _sides(op, route):
            sides.setdefault(selector, set()).add(branch)
        found += [Gate(selector, frozenset(branches), guard, op) for selector, branches in sides.items()]
    return found


def _sides(op: Op, route: Route) -> Iterator[tuple[Selector, int]]:
    if op.kind == "Merge":
        branches = route.flow.branches
        for tensor in op.inputs:
            # Only the outermost condition that ends here; the inner ones have Merges of their own.
            ending = [condition for condition in branches.of(tensor) if condition not in branches.around(op)]
            yield from route.open_conditions(ending[:1]) or ()
    elif op.name in route.when:
        for index in route.flow.carriers(op):
            yield from route.gate(op, index)
        yield from ((selector, branch) for selector in masked_flips(op, route) for branch in (0, 1))
