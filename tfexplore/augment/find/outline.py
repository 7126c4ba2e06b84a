"""Arranges steps and decisions as a tree."""

from tfexplore.augment.model import Decision, Item, Option, PlannedStep, When
from tfexplore.program.program import Program


def outline_of(steps: list[PlannedStep], decisions: list[Decision], program: Program) -> list[Item]:
    def position(item: Item) -> int:
        return item.position if isinstance(item, Decision) else program.position[item.tensor.node]

    top: list[Item] = []
    items: list[Item] = [*steps, *decisions]
    for item in sorted(items, key=position):
        parent, options = _innermost(item.guard if isinstance(item, Decision) else item.when, decisions)
        if isinstance(item, Decision):
            item.parent = parent
        if parent is None:
            top.append(item)
        for option in options:
            option.contents.append(item)
    return top


def _innermost(when: When, decisions: list[Decision]) -> tuple[Decision | None, list[Option]]:
    """Return the innermost decision that the conditions refer to, and the options that they allow."""
    around = [(d, options) for d in decisions if (options := d.options_under(when)) is not None and d.guard < when]
    return max(around, key=lambda pair: len(pair[0].guard), default=(None, []))
