"""Finds every place where a run can branch, whichever ops implement the branch."""

from collections.abc import Iterator
from typing import NamedTuple

from tfexplore.augment.model import When
from tfexplore.augment.route.route import Route
from tfexplore.program.branches import Selector
from tfexplore.program.program import Op


class Fork(NamedTuple):
    """An op at which the path of a run depends on a selector."""

    selector: Selector
    branches: frozenset[int]  # the branches that are used
    guard: When  # the conditions under which the fork itself is reached
    op: Op


def forks_of(route: Route) -> list[Fork]:
    """Return the forks on the image's route, and those that choose its settings, such as a target size."""
    flow = route.flow
    found = []
    for op in flow.in_order(flow.upstream([route.port.output], stop_at={route.entry.tensor.node})):
        guard = route.variable_conditions(list(flow.branches.around(op)))
        if guard is None:
            continue
        guard |= route.when.get(op.name, frozenset())
        sides: dict[Selector, set[int]] = {}
        for selector, branch in _sides(op, route):
            sides.setdefault(selector, set()).add(branch)
        found += [Fork(selector, frozenset(branches), guard, op) for selector, branches in sides.items()]
    return found


def _sides(op: Op, route: Route) -> Iterator[tuple[Selector, int]]:
    if op.type == "Merge":
        branches = route.flow.branches
        for tensor in op.inputs:
            # Only the outermost condition ends here, because inner conditions have their own Merge ops.
            ending = [condition for condition in branches.of(tensor) if condition not in branches.around(op)]
            yield from route.variable_conditions(ending[:1]) or ()
    elif op.name in route.when:
        for index in route.flow.carriers(op):
            yield from route.conditions_to_pass(op, index)
        yield from ((selector, branch) for selector in masked_flips(op, route) for branch in (0, 1))


def masked_flips(op: Op, route: Route) -> dict[Selector, str]:
    """Return the axis for each random element of the mask that the legacy Reverse op takes."""
    if op.type != "Reverse":
        return {}
    mask = route.program.origin(op.inputs[1])
    axes = {Selector(mask, index): axis for index, axis in enumerate(route.layout_before(op)) if axis in "HW"}
    return {selector: axis for selector, axis in axes.items() if route.constants.variates(*selector)}
