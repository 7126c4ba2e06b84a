"""The paths through a plan's outline."""

from collections.abc import Iterator, Sequence
from itertools import islice

from tfexplore.augment.model import Decision, Item, Picks, Plan


def count_paths(items: Sequence[Item]) -> int:
    count = 1
    for decision in decisions_among(items):
        count *= sum(count_paths(option.contents) for option in decision.options)
    return count


def list_paths(items: Sequence[Item], most: int) -> list[Picks]:
    """The first paths."""
    paths: list[Picks] = [{}]
    for decision in decisions_among(items):
        ways = [
            {decision.id: index} | inner
            for index, option in enumerate(decision.options)
            for inner in list_paths(option.contents, most)
        ]
        paths = list(islice((before | way for before in paths for way in ways), most))
    return paths


def path_probability(plan: Plan, picks: Picks) -> float | None:
    """None unless chance alone decides the path."""
    probability = 1.0
    for decision in plan.decisions:
        if decision.id in picks:
            if (chance := decision.options[picks[decision.id]].probability) is None:
                return None
            probability *= chance
    return probability


def decisions_among(items: Sequence[Item]) -> list[Decision]:
    return [item for item in items if isinstance(item, Decision)]


def walk_decisions(items: Sequence[Item]) -> Iterator[Decision]:
    """Each decision once, before those within it."""
    for decision in decisions_among(items):
        yield decision
        yield from dict.fromkeys(inner for option in decision.options for inner in walk_decisions(option.contents))
