"""Forces a run to take the options that the user asks for."""

from collections.abc import Mapping
from numbers import Integral
from typing import TypeAlias, TypeVar

import numpy as np

from tfexplore.augment.model import Decision, Option, Picks, Plan
from tfexplore.errors import TfExploreError, unknown_name
from tfexplore.graph.tensors import Array, Tensor
from tfexplore.program.arithmetic import Arithmetic
from tfexplore.program.program import Op

Forced: TypeAlias = Mapping[Decision, Option]
Named = TypeVar("Named", Decision, Option)

# force= also accepts these older names, which describe a step by its ops.
_OLDER_NAMES = {
    "solarise": "replace some pixels",
    "erase a patch": "replace some pixels",
    "posterise": "rightshift, leftshift",
    "sharpness": "blend with a changed copy",
}


def resolve(plan: Plan, force: Mapping[str, object]) -> Forced:
    """Return the options that `force=` names, together with the enclosing options that lead to them."""
    if not isinstance(force, Mapping):
        raise TfExploreError("force= must be a dict from decision to option, such as pipeline.paths['choices'][0].")
    forced: dict[Decision, Option] = {}
    for name, wanted in force.items():
        decision = _decision(plan, name)
        forced[decision] = _option(decision, wanted)
    for decision in list(forced):
        _force_parents(decision, forced)
    return forced


def possible_picks(plan: Plan, picks: Picks) -> Picks:
    """Return the picks without those that no real run takes, because a probability on the way to them is 0."""
    return {
        decision: option
        for decision, option in picks.items()
        if all(each.probability != 0 for each in resolve(plan, {decision: option}).values())
    }


def _decision(plan: Plan, name: str) -> Decision:
    for decision in plan.decisions:
        if decision.id == name:
            return decision
    by_name = {decision.name: decision for decision in plan.decisions}
    return _look_up("decision", name, by_name, {decision.plain_name: decision for decision in plan.decisions})


def _option(decision: Decision, wanted: object) -> Option:
    if isinstance(wanted, bool | np.bool_):
        wanted = "yes" if wanted else "no"
    elif isinstance(wanted, Integral) and 0 <= int(wanted) < len(decision.options):
        return decision.options[int(wanted)]
    by_label = {option.label: option for option in decision.options}
    plain = {option.plain_label: option for option in decision.options}
    return _look_up(f"option of {decision.name!r}", str(wanted), by_label, plain)


def _look_up(what: str, name: str, known: Mapping[str, Named], plain: Mapping[str, Named]) -> Named:
    if exact := known.get(name) or plain.get(name):
        return exact
    for title, found in {**known, **plain}.items():
        if str(name).lower() == _older_name(title):
            return found
    raise unknown_name(what, name, known)


def _older_name(title: str) -> str:
    title = title.lower()
    for words, older in _OLDER_NAMES.items():
        title = title.replace(words, older)
    return title


def _force_parents(decision: Decision, forced: dict[Decision, Option]) -> None:
    while parent := decision.parent:
        leading = [option for option in parent.options if decision in option.contents]
        if not leading or forced.setdefault(parent, leading[0]) not in leading:
            raise TfExploreError(
                f"{decision.name!r} is never reached with the option that is forced for {parent.name!r}. "
                "Remove one of these two decisions from force=."
            )
        decision = parent


def overrides(plan: Plan, forced: Forced) -> dict[Tensor, Array]:
    """Return values for the selectors of the forced options that no random value leads to."""
    unreachable = (option for option in forced.values() if option.examples is None)
    branches = {selector.tensor: branch for option in unreachable for selector, branch in option.branches.items()}
    return {tensor: np.array(branch, plan.program.dtype(tensor) or "bool") for tensor, branch in branches.items()}


class RandomForcer:
    """Replaces a random value with one that leads to the forced option, so that a forced run is a possible run."""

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
