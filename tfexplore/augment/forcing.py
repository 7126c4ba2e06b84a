"""Makes a run take the options that the user asks for."""

from collections.abc import Mapping
from functools import reduce
from typing import TypeVar

import numpy as np

from tfexplore.augment.find.assembly import Plan
from tfexplore.augment.find.decisions import Decision, Option
from tfexplore.errors import TfExploreError, unknown_name
from tfexplore.graph.tensors import Array, Tensor
from tfexplore.program.arithmetic import Arithmetic
from tfexplore.program.program import Op

Forced = Mapping[Decision, Option]
Named = TypeVar("Named")

# Programs and stored choices may name a step by its ops, so these words are accepted too.
_PLAINER_WORDS = {
    "solarise": "replace some pixels",
    "erase a patch": "replace some pixels",
    "posterise": "rightshift, leftshift",
    "sharpness": "blend with a changed copy",
}


def resolve(plan: Plan, force: Mapping[str, object]) -> Forced:
    """The named options, and those that lead to them."""
    if not isinstance(force, Mapping):
        raise TfExploreError("force= takes a dict from decision to option, such as a row of paths['choices'].")
    by_name = {decision.name: decision for decision in plan.decisions}
    forced: dict[Decision, Option] = {}
    for name, wanted in force.items():
        decision = _look_up("decision", name, by_name)
        label = ("yes" if wanted else "no") if isinstance(wanted, bool | np.bool_) else str(wanted)
        forced[decision] = _look_up(f"option of {name!r}", label, {option.label: option for option in decision.options})
    for decision in list(forced):
        while parent := decision.parent:
            leading = [option for option in parent.options if decision in option.contents]
            if not leading or forced.setdefault(parent, leading[0]) not in leading:
                raise TfExploreError(
                    f"{decision.name!r} is never reached with the option given for {parent.name!r}. "
                    "Leave one of the two out of force=."
                )
            decision = parent
    return forced


def _look_up(what: str, name: str, known: Mapping[str, Named]) -> Named:
    if name in known:
        return known[name]
    for title, found in known.items():
        if str(name).lower() == reduce(lambda text, pair: text.replace(*pair), _PLAINER_WORDS.items(), title.lower()):
            return found
    raise unknown_name(what, name, known)


def overrides(plan: Plan, forced: Forced) -> dict[Tensor, Array]:
    """Values for the selectors of options that no draw can bring about."""
    unreachable = (option for option in forced.values() if option.examples is None)
    branches = {selector.tensor: branch for option in unreachable for selector, branch in option.branches.items()}
    return {tensor: np.array(branch, plan.program.dtype(tensor) or "bool") for tensor, branch in branches.items()}


class Steering:
    """Moves a draw into a forced option, unless it is there already. So a forced run is a possible one."""

    def __init__(self, plan: Plan, forced: Forced) -> None:
        self.arithmetic = Arithmetic(plan.program)
        self.forced = forced

    def __call__(self, op: Op, draw: Array, random: np.random.Generator) -> Array:
        for decision, option in self.forced.items():
            if not decision.variate or decision.variate.stream != op.stream or option.examples is None:
                continue
            element = decision.variate.element
            if decision.option_for(np.asarray(draw.flat[element or 0]), self.arithmetic) is not option:
                draw = np.array(draw)
                draw.flat[slice(None) if element is None else element] = random.choice(option.examples)
        return draw
