"""Names each decision and option after what it does."""

from collections import Counter
from collections.abc import Iterator, Sequence

from tfexplore.augment.model import Decision, Item, PlannedStep
from tfexplore.augment.route.route import Route
from tfexplore.augment.step_kinds import StepKind
from tfexplore.graph import op_types
from tfexplore.graph.tensors import Tensor


def name_decisions(decisions: list[Decision], route: Route) -> None:
    for decision in decisions:
        _name(decision, route)
    for decision, name in zip(decisions, _distinct([decision.name for decision in decisions]), strict=True):
        decision.name = name


def _name(decision: Decision, route: Route) -> None:
    options = decision.options
    summaries = [_summary(option.contents) for option in options]
    decision.is_yes_or_no = len(options) == 2 and not (decision.is_chance and all(summaries))
    if not decision.is_yes_or_no:
        first_words = {_first_word(summary) for summary in summaries if summary}
        decision.name = f"{first_words.pop() if len(first_words) == 1 else 'Choice'} (1 of {len(options)})"
        if any(summaries):
            labels = [summary or "Keep as it is" for summary in summaries]
        else:
            labels = [f"Case {index}" for index in range(len(options))]
    elif decision.is_chance and any(summaries):
        decision.name, labels = summaries[0] or summaries[1], ["yes", "no"]
        options.sort(key=lambda option: not _summary(option.contents))
    else:
        decision.name, labels = _question(decision, route), ["yes", "no"]
        options.sort(key=lambda option: -next(iter(option.branches.values())))
    for option, label in zip(options, _distinct(labels), strict=True):
        option.label = label


def _summary(items: Sequence[Item]) -> str:
    """What a branch does, in a few words."""
    steps = list(_steps_in(items))
    telling = [step for step in steps if not step.kind.only_recodes and step.kind is not StepKind.CLIP]
    titles = list(dict.fromkeys(step.title for step in telling)) or [step.title for step in steps]
    if len(titles) > 2:
        titles = list(dict.fromkeys(map(_first_word, titles)))
    return ", ".join([*titles[:1], *(title[0].lower() + title[1:] for title in titles[1:])])


def _first_word(title: str) -> str:
    return title.replace(",", " ").split()[0]


def _steps_in(items: Sequence[Item]) -> Iterator[PlannedStep]:
    for item in items:
        if isinstance(item, PlannedStep):
            yield item
        else:
            yield from (step for option in item.options for step in _steps_in(option.contents))


def _question(decision: Decision, route: Route) -> str:
    """What a predicate asks, where it is one of the usual tests."""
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
    """The axis whose length the tensor is; "count" for the length of something other than the image."""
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


def _distinct(names: list[str]) -> list[str]:
    seen: Counter[str] = Counter()
    numbered = []
    for name in names:
        seen[name] += 1
        numbered.append(name if seen[name] == 1 else f"{name} #{seen[name]}")
    return numbered
