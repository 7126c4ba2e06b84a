"""Counts and lists the paths through a plan, and computes their probabilities."""

import heapq
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from operator import itemgetter
from typing import cast

from tfexplore.augment.model import Decision, Item, Picks, Plan, PlannedStep
from tfexplore.program.program import Op, Program


def count_paths(items: Sequence[Item]) -> int:
    return math.prod(sum(count_paths(option.contents) for option in each.options) for each in decisions_among(items))


def list_paths(items: Sequence[Item]) -> list[Picks]:
    paths: list[Picks] = [{}]
    for decision in decisions_among(items):
        paths = [
            before | {decision.id: index} | inner
            for before in paths
            for index, option in enumerate(decision.options)
            for inner in list_paths(option.contents)
        ]
    return paths


def likeliest_paths(items: Sequence[Item], limit: int) -> list[tuple[float, Picks]]:
    """Return the most likely paths and their probabilities. Options of a data decision count as equally likely."""
    paths: list[tuple[float, Picks]] = [(1, {})]
    for decision in decisions_among(items):
        even_share = 1 / len(decision.options)
        branches = [
            (chance * (even_share if option.probability is None else option.probability), {decision.id: index} | inner)
            for index, option in enumerate(decision.options)
            for chance, inner in likeliest_paths(option.contents, limit)
        ]
        joined = ((first * then, before | branch) for first, before in paths for then, branch in branches)
        paths = heapq.nlargest(limit, joined, key=itemgetter(0))
    return paths


def path_probability(plan: Plan, picks: Picks) -> float | None:
    """Return the probability of a path, or None if the probability of one of its options is unknown."""
    chances = [decision.options[picks[decision.id]].probability for decision in plan.decisions if decision.id in picks]
    return None if None in chances else math.prod(cast("list[float]", chances), start=1.0)


def step_probabilities(items: Sequence[Item], seen: Sequence[Picks]) -> dict[str, float]:
    """Return the probability of each step, by id. For data decisions it is estimated from the `seen` paths."""
    probabilities: Counter[str] = Counter()
    for item in items:
        if isinstance(item, PlannedStep):
            probabilities[item.id] = 1
            continue
        picked = [picks[item.id] for picks in seen if item.id in picks]
        for index, option in enumerate(item.options):
            chance = picked.count(index) / max(1, len(picked)) if option.probability is None else option.probability
            within = step_probabilities(option.contents, seen)
            probabilities.update({step: chance * probability for step, probability in within.items()})
    return dict(probabilities)


def decisions_among(items: Sequence[Item]) -> list[Decision]:
    return [item for item in items if isinstance(item, Decision)]


def walk_items(items: Sequence[Item]) -> Iterator[Item]:
    """Yield each step and decision, followed by those inside its options. Several options may contain the same item."""
    for item in items:
        yield item
        for option in item.options if isinstance(item, Decision) else ():
            yield from walk_items(option.contents)


def walk_decisions(items: Sequence[Item]) -> Iterator[Decision]:
    """Yield each decision once, before the decisions that are nested in it."""
    for decision in decisions_among(items):
        yield decision
        yield from dict.fromkeys(inner for option in decision.options for inner in walk_decisions(option.contents))


def steps_of_ops(plan: Plan, program: Program) -> dict[Op, PlannedStep]:
    """Assign each op of the pipeline to the first step that needs it. `program` may also contain other ops."""
    claimed = program.wiring.upstream([plan.image.entry.node])
    owners: dict[Op, PlannedStep] = {}
    for step in plan.steps:
        results = [step.tensor, *(candidates[0] for candidates in step.annotations.values())]
        needed = program.wiring.upstream(tensor.node for tensor in results)
        owners |= {program.ops[name]: step for name in needed - claimed}
        claimed |= needed
    return owners
