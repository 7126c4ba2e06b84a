"""Arranges steps and decisions as a tree, and names each decision and option after what it does."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import islice
from typing import TypeAlias, cast

from tfexplore.augment.find.decisions import Decision, Option
from tfexplore.augment.route.route import Route, When
from tfexplore.augment.steps.planning import Recipe
from tfexplore.graph.tensors import Tensor

Item: TypeAlias = Recipe | Decision
Choices: TypeAlias = dict[str, str]


def outline_of(recipes: list[Recipe], decisions: list[Decision], route: Route) -> list[Item]:
    def position(item: Item) -> int:
        return item.position if isinstance(item, Decision) else route.program.position[item.tensor.node]

    top: list[Item] = []
    items: list[Item] = [*recipes, *decisions]
    for item in sorted(items, key=position):
        parent, options = _innermost(item.guard if isinstance(item, Decision) else item.when, decisions)
        if isinstance(item, Decision):
            item.parent = parent
        for contents in [option.contents for option in options] if parent else [top]:
            contents.append(item)
    named = list(walk_decisions(top))
    for decision in named:
        _name(decision, route)
    for decision, name in zip(named, _distinct([decision.name for decision in named]), strict=True):
        decision.name = name
    return top


def walk_decisions(items: Sequence[Item]) -> Iterator[Decision]:
    """Each decision once, before those within it."""
    for item in items:
        if isinstance(item, Decision):
            yield item
            yield from dict.fromkeys(inner for option in item.options for inner in walk_decisions(option.contents))


def count_paths(items: Sequence[Item]) -> int:
    count = 1
    for item in items:
        if isinstance(item, Decision):
            count *= sum(count_paths(option.contents) for option in item.options)
    return count


def list_paths(items: Sequence[Item], most: int) -> list[tuple[Choices, float | None]]:
    """The first paths, each with its probability if chance alone decides it."""
    paths: list[tuple[Choices, float | None]] = [({}, 1.0)]
    for decision in (item for item in items if isinstance(item, Decision)):
        ways = [
            ({decision.name: option.label} | inner, _times(option.probability, chance))
            for option in decision.options
            for inner, chance in list_paths(option.contents, most)
        ]
        longer = ((before | way, _times(first, second)) for before, first in paths for way, second in ways)
        paths = list(islice(longer, most))
    return paths


def path_probability(decisions: Sequence[Decision], choices: Choices) -> float | None:
    chances = (o.probability for d in decisions for o in d.options if choices.get(d.name) == o.label)
    return reduce(_times, chances, cast(float | None, 1.0))


def _times(first: float | None, second: float | None) -> float | None:
    return None if first is None or second is None else first * second


def _innermost(when: When, decisions: list[Decision]) -> tuple[Decision | None, list[Option]]:
    around = [(d, options) for d in decisions if (options := d.options_under(when)) is not None and d.guard < when]
    return max(around, key=lambda pair: len(pair[0].guard), default=(None, []))


def _name(decision: Decision, route: Route) -> None:
    options = decision.options
    doings = [_doing(option.contents) for option in options]
    if len(options) == 2 and (decision.kind == "data" or not all(doings)):
        if decision.kind == "data" or not any(doings):
            decision.name = _question(next(iter(decision.cases)).tensor, decision.kind, route)
            options.sort(key=lambda option: -next(iter(option.branches.values())))
        else:
            decision.name = "".join(doings)
            options.sort(key=lambda option: not _doing(option.contents))
        labels = ["yes", "no"]
    else:
        verbs = {doing.replace(",", " ").split()[0] for doing in doings if doing}
        decision.name = f"{verbs.pop() if len(verbs) == 1 else 'Choice'} (1 of {len(options)})"
        labels = [doing or ("Keep as it is" if any(doings) else f"Case {n}") for n, doing in enumerate(doings)]
    for option, label in zip(options, _distinct(labels), strict=True):
        option.label = label


def _doing(items: Sequence[Item]) -> str:
    """What a branch does, in a few words."""
    recipes = list(_recipes_in(items))
    titles = list(dict.fromkeys(r.title for r in recipes if not r.only_recodes and r.code != "clip"))
    titles = titles or [recipe.title for recipe in recipes]
    if len(titles) > 2:
        titles = list(dict.fromkeys(title.replace(",", " ").split()[0] for title in titles))
    return ", ".join([*titles[:1], *(title[0].lower() + title[1:] for title in titles[1:])])


def _recipes_in(items: Sequence[Item]) -> Iterator[Recipe]:
    for item in items:
        if isinstance(item, Recipe):
            yield item
        else:
            yield from (recipe for option in item.options for recipe in _recipes_in(option.contents))


def _question(predicate: Tensor, kind: str, route: Route) -> str:
    """What a predicate asks, where it is one of the usual tests."""
    program, op = route.program, route.program[predicate]
    behind = route.flow.in_order(route.flow.behind([predicate], stop_at=route.pixels))
    if any(o.kind == "Equal" and [program[t].kind for t in o.inputs] == ["Shape", "Shape"] for o in behind):
        return "Crop changed the size" if op.kind in ("LogicalNot", "Less") else "Crop kept the whole image"
    if op.kind.startswith(("Greater", "Less")):
        larger, smaller = op.inputs if op.kind.startswith("Greater") else reversed(op.inputs)
        sides = (_measured_axis(larger, route), _measured_axis(smaller, route))
        if question := {("H", "W"): "Taller than wide", ("W", "H"): "Wider than tall"}.get(sides):
            return question
        if sides[0] == "count" and route.constants.number(smaller) == 0:
            return "Has boxes"
    return f"{'Condition' if kind == 'data' else 'Coin'} {predicate.node}"


def _measured_axis(tensor: Tensor, route: Route) -> str:
    """The axis whose length the tensor is; "count" for the length of something other than the image."""
    program, index = route.program, None
    tensor = program.origin(tensor)
    while (op := program[tensor]).kind in ("Cast", "StridedSlice", "Unpack"):
        if op.kind != "Cast":
            index = tensor.port if op.kind == "Unpack" else route.constants.number(op.inputs[1])
        tensor = program.origin(op.inputs[0])
    if op.kind != "Shape" or index is None:
        return ""
    layout = route.layouts.get(op.inputs[0].node) if route.has_pixels(op.inputs[0]) else None
    return layout[index % len(layout)] if layout else "count"


def _distinct(names: list[str]) -> list[str]:
    seen: Counter[str] = Counter()
    numbered = []
    for name in names:
        seen[name] += 1
        numbered.append(name if seen[name] == 1 else f"{name} #{seen[name]}")
    return numbered
