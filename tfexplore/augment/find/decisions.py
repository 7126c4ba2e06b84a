"""Groups the forks on one random value, or on one test of the data, into a decision with probabilities."""

from collections import defaultdict
from fractions import Fraction
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from tfexplore.augment.model import Decision, Option
from tfexplore.augment.route.forks import Fork
from tfexplore.augment.route.route import Route
from tfexplore.graph import op_types
from tfexplore.graph.tensors import Array, Tensor
from tfexplore.program.arithmetic import Variate
from tfexplore.program.branches import Selector
from tfexplore.program.distributions import Sweep, branch_numbers, probability_of_two_variates, sweep

_EXAMPLES = 256

Branching: TypeAlias = dict[Selector, int]  # the branch that each selector takes


def decisions_of(forks: list[Fork], route: Route) -> list[Decision]:
    groups: dict[Variate | Selector, list[Fork]] = defaultdict(list)
    for fork in forks:
        variates = route.constants.variates(*fork.selector)
        is_countable = len(variates) == 1 and sweep(variates[0], route.constants, points=1)
        groups[variates[0] if is_countable else fork.selector].append(fork)
    return [_decision(cause, group, route) for cause, group in groups.items()]


def _decision(cause: Variate | Selector, forks: list[Fork], route: Route) -> Decision:
    cases = {fork.selector: route.flow.branches.widths.get(fork.selector) for fork in forks}
    guards = [frozenset(condition for condition in fork.guard if condition.selector not in cases) for fork in forks]
    decision = Decision(
        id=_id_of(cause),
        is_chance=bool(route.constants.variates(*forks[0].selector)),
        cases=cases,
        guard=frozenset.intersection(*guards),
        position=min(route.program.position[fork.op.name] for fork in forks),
    )
    if isinstance(cause, Variate) and (swept := sweep(cause, route.constants)):
        decision.variate = cause
        decision.options = _counted_options(forks, cases, swept)
        decision.options += _impossible_options(forks, decision.options)
    else:
        decision.options = _option_for_each_branch(forks[0].selector, cases[forks[0].selector], route)
    decision.question = _question_of(decision, route)
    return decision


def _id_of(cause: Variate | Selector) -> str:
    """Return the name of the random op or the predicate."""
    name = cause.stream if isinstance(cause, Variate) else str(cause.tensor).removesuffix(":0")
    return name if cause.element is None else f"{name}[{cause.element}]"


def _option_for_each_branch(selector: Selector, cases: int | None, route: Route) -> list[Option]:
    if cases:
        return [Option({selector: branch}) for branch in range(cases)]
    chance = probability_of_two_variates(selector, route.constants)
    rest = None if chance is None else round(1 - chance, 12)
    return [Option({selector: 1}, chance), Option({selector: 0}, rest)]


def _counted_options(forks: list[Fork], cases: dict[Selector, int | None], swept: Sweep) -> list[Option]:
    """Evaluate the forks on the whole range of the random value, and group the values that take the same branches."""
    size = len(swept.values)
    taken = {}
    for selector, count in cases.items():
        values = np.asarray(swept.arithmetic.value(*selector)).ravel()
        taken[selector] = np.broadcast_to(branch_numbers(values, count), size)
    changes = np.logical_or.reduce([branches[1:] != branches[:-1] for branches in taken.values()])
    edges = [0, *(np.flatnonzero(changes) + 1).tolist(), size]
    stretches: dict[tuple[tuple[Selector, int], ...], list[Array]] = defaultdict(list)
    for start, end in pairwise(edges):
        branching = {selector: int(branches[start]) for selector, branches in taken.items()}
        reached = [fork.selector for fork in forks if _is_reached(fork, branching)]
        stretches[tuple((selector, branching[selector]) for selector in reached)].append(np.arange(start, end))
    return [_option(dict(branches), np.concatenate(parts), swept) for branches, parts in stretches.items()]


def _is_reached(fork: Fork, branching: Branching) -> bool:
    return all(branching.get(selector, branch) == branch for selector, branch in fork.guard)


def _option(branching: Branching, indices: Array, swept: Sweep) -> Option:
    """Return the option that the swept values at these indices lead to."""
    if swept.weights is None:
        share = len(indices) / len(swept.values)
    else:
        share = float(swept.weights[indices].sum() / swept.weights.sum())
    simple = Fraction(share).limit_denominator(100)
    if simple and abs(simple - share) < 1e-6:  # This reports one third exactly, and not as 0.333333.
        share = float(simple)
    evenly_spaced = (np.arange(_EXAMPLES) + 0.5) * len(indices) / _EXAMPLES
    return Option(branching, share, swept.values[indices[evenly_spaced.astype(int)]])


def _impossible_options(forks: list[Fork], possible: list[Option]) -> list[Option]:
    """Return the branches that are in the graph, but that no random value leads to."""
    taken = {condition for option in possible for condition in option.branches.items()}
    whole = [fork for fork in forks if fork.selector.element is None]
    offered = dict.fromkeys((fork.selector, branch) for fork in whole for branch in sorted(fork.branches))
    unreached = [condition for condition in offered if condition not in taken]
    # TensorFlow 1 picks one of N with a chain of one-sided forks. Taking one means skipping the others.
    if all_skipped := {fork.selector: 0 for fork in forks if fork.branches == {1}}:
        return [Option(all_skipped | {selector: branch}, 0.0) for selector, branch in unreached]
    if len(possible) > 1:
        return []  # This is the unused default branch that tf.case adds.
    return [Option({selector: branch}, 0.0) for selector, branch in unreached[:1]]


def _question_of(decision: Decision, route: Route) -> str:
    """Describe the decision's predicate in words, if it is one of the common tests."""
    predicate = next(iter(decision.cases)).tensor
    program, op = route.program, route.program[predicate]
    equalities = (each for each in route.ops_behind([predicate]) if each.type == "Equal")
    if any(all(program[side].type == "Shape" for side in equality.inputs) for equality in equalities):
        return "Crop changed the size" if op.type in ("LogicalNot", "Less") else "Crop kept the whole image"
    if op.type in op_types.ORDERINGS:
        larger, smaller = op.inputs if op.type.startswith("Greater") else reversed(op.inputs)
        sides = (_measured_axis(larger, route), _measured_axis(smaller, route))
        if question := {("H", "W"): "Taller than wide", ("W", "H"): "Wider than tall"}.get(sides):
            return question
        if sides[0] == "count" and route.constants.number(smaller) == 0:
            return "Has boxes"
    return f"{'Coin' if decision.is_chance else 'Condition'} {predicate.node}"


def _measured_axis(tensor: Tensor, route: Route) -> str:
    """Return the image axis whose length the tensor holds, or "count" for the length of other data."""
    program, index = route.program, None
    tensor = program.origin(tensor)
    while (op := program[tensor]).type in ("Cast", "StridedSlice", "Unpack"):
        if op.type != "Cast":
            index = tensor.port if op.type == "Unpack" else route.constants.number(op.inputs[1])
        tensor = program.origin(op.inputs[0])
    if op.type != "Shape" or index is None:
        return ""
    layout = route.layouts.get(op.inputs[0].node) if route.has_pixels(op.inputs[0]) else None
    return layout[index % len(layout)] if layout else "count"
