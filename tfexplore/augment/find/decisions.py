"""Decisions: all the gates on one draw, or on one test of the data, with the options that they leave."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import pairwise

import numpy as np

from tfexplore.augment.route.forks import Gate
from tfexplore.augment.route.route import Route, When
from tfexplore.augment.steps.planning import Recipe
from tfexplore.graph.tensors import Array
from tfexplore.program.arithmetic import Arithmetic, Variate
from tfexplore.program.branches import Selector
from tfexplore.program.distributions import Sweep, branch_numbers, chance_of_two_draws, sweep

_EXAMPLES = 256


@dataclass(eq=False)
class Option:
    branches: dict[Selector, int]
    probability: float | None = None
    examples: Array | None = None  # draws that lead here; without any, the selectors are overridden to force it
    label: str = ""
    contents: list[Recipe | Decision] = field(default_factory=list)

    def agrees_with(self, branches: Mapping[Selector, int]) -> bool:
        return all(self.branches.get(selector, branch) == branch for selector, branch in branches.items())


@dataclass(eq=False)
class Decision:
    kind: str  # "chance" or "data"
    options: list[Option]
    cases: dict[Selector, int | None]  # its selectors; for a case index, the number of cases
    guard: When
    position: int
    variate: Variate | None = None
    name: str = ""
    parent: Decision | None = None

    def options_under(self, when: When) -> list[Option] | None:
        """The options that these conditions allow; None if they say nothing of this decision."""
        relevant = {selector: branch for selector, branch in when if selector in self.cases}
        allowed = [option for option in self.options if relevant.items() <= option.branches.items()]
        return allowed if relevant else None

    def option_for(self, draw: Array, arithmetic: Arithmetic) -> Option | None:
        given = arithmetic.given(lambda _: draw)
        values = {selector: given.value(*selector) for selector in self.cases}
        return self.option_at({selector: value for selector, value in values.items() if value is not None})

    def option_at(self, values: Mapping[Selector, Array]) -> Option | None:
        """The option that these values of the selectors mean."""
        branches = {
            selector: int(branch_numbers(value, cases).flat[0])
            if (cases := self.cases[selector])
            else int(value.flat[0] != 0)
            for selector, value in values.items()
        }
        return next((option for option in self.options if branches and option.agrees_with(branches)), None)


def decisions_of(gates: list[Gate], route: Route) -> list[Decision]:
    groups: dict[Variate | Selector, list[Gate]] = defaultdict(list)
    for gate in gates:
        variates = route.constants.variates(*gate.selector)
        is_countable = len(variates) == 1 and sweep(variates[0], route.constants, points=1)
        groups[variates[0] if is_countable else gate.selector].append(gate)
    return [_decision(cause, group, route) for cause, group in groups.items()]


def _decision(cause: Variate | Selector, gates: list[Gate], route: Route) -> Decision:
    cases = {gate.selector: route.flow.branches.widths.get(gate.selector) for gate in gates}
    guards = [frozenset(c for c in gate.guard if c.selector not in cases) for gate in gates]
    position = min(route.program.position[gate.op.name] for gate in gates)
    kind = "chance" if route.constants.variates(*gates[0].selector) else "data"
    decision = Decision(kind, [], cases, frozenset.intersection(*guards), position)
    if isinstance(cause, Variate) and (swept := sweep(cause, route.constants)):
        decision.variate = cause
        decision.options = _counted_options(gates, cases, swept)
        decision.options += _impossible_options(gates, decision.options)
    else:
        count = cases[gates[0].selector]
        decision.options = [Option(dict.fromkeys(cases, branch)) for branch in (range(count) if count else (1, 0))]
        if not count and (chance := chance_of_two_draws(gates[0].selector, route.constants)) is not None:
            decision.options[0].probability, decision.options[1].probability = chance, round(1 - chance, 12)
    return decision


def _counted_options(gates: list[Gate], cases: dict[Selector, int | None], swept: Sweep) -> list[Option]:
    """Try every value of the draw, and gather those that set the gates alike."""
    size = len(swept.values)
    taken = {
        selector: np.broadcast_to(branch_numbers(np.ravel(swept.arithmetic.value(*selector)), count), size)  # type: ignore[arg-type]
        for selector, count in cases.items()
    }
    changes = np.logical_or.reduce([branches[1:] != branches[:-1] for branches in taken.values()])
    edges = [0, *(np.flatnonzero(changes) + 1).tolist(), size]
    stretches: dict[tuple[tuple[Selector, int], ...], list[Array]] = defaultdict(list)
    for start, end in pairwise(edges):
        here = {selector: int(branches[start]) for selector, branches in taken.items()}
        mattering = [g.selector for g in gates if all(here.get(s, branch) == branch for s, branch in g.guard)]
        stretches[tuple((selector, here[selector]) for selector in mattering)].append(np.arange(start, end))
    return [_option(dict(branches), np.concatenate(parts), swept) for branches, parts in stretches.items()]


def _option(branches: dict[Selector, int], indices: Array, swept: Sweep) -> Option:
    if swept.weights is not None:
        share = float(swept.weights[indices].sum() / swept.weights.sum())
    else:
        share = len(indices) / len(swept.values)
    simple = Fraction(share).limit_denominator(100)  # a third is not 0.333333
    spread = (np.arange(_EXAMPLES) + 0.5) * len(indices) / _EXAMPLES
    examples = swept.values[indices[spread.astype(int)]]
    return Option(branches, float(simple) if simple and abs(simple - share) < 1e-6 else share, examples)


def _impossible_options(gates: list[Gate], possible: list[Option]) -> list[Option]:
    """Branches that are in the graph, but that no draw leads to."""
    taken = {condition for option in possible for condition in option.branches.items()}
    others = {gate.selector: 0 for gate in gates if gate.branches == {1}}
    offered = dict.fromkeys((g.selector, b) for g in gates if g.selector.element is None for b in sorted(g.branches))
    unreached = [(selector, branch) for selector, branch in offered if (selector, branch) not in taken]
    if len(possible) > 1 and not others:
        return []  # the spare branch that tf.case makes
    return [Option(others | {selector: branch}, 0.0) for selector, branch in unreached[: None if others else 1]]
