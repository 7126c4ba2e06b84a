"""Names each decision and option after what it does."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

from tfexplore.augment.model import Decision, Item, PlannedStep
from tfexplore.augment.step_kinds import StepKind

Titles: TypeAlias = Callable[[PlannedStep], Sequence[str]]


def name_decisions(decisions: list[Decision]) -> None:
    """Set the names of the decisions and their options, and put "yes" first in each yes-or-no decision."""
    for decision in decisions:
        _order_options(decision)
    for decision, (name, labels) in zip(decisions, _names(decisions, lambda step: [step.title]), strict=True):
        decision.name = name
        for option, label in zip(decision.options, labels, strict=True):
            option.label = label
    for decision, (name, labels) in zip(decisions, _names(decisions, lambda step: step.effect.plainly), strict=True):
        decision.plain_name = name
        for option, label in zip(decision.options, labels, strict=True):
            option.plain_label = label


def _order_options(decision: Decision) -> None:
    options = decision.options
    have_steps = [any(_steps_in(option.contents)) for option in options]
    decision.is_yes_or_no = len(options) == 2 and not (decision.is_chance and all(have_steps))
    if decision.is_yes_or_no and decision.is_chance and any(have_steps):
        options.sort(key=lambda option: not any(_steps_in(option.contents)))
    elif decision.is_yes_or_no:
        options.sort(key=lambda option: -next(iter(option.branches.values())))


def _names(decisions: list[Decision], titles: Titles) -> list[tuple[str, list[str]]]:
    named = [_name(decision, titles) for decision in decisions]
    names = _distinct([name for name, _ in named])
    return [(name, _distinct(labels)) for name, (_, labels) in zip(names, named, strict=True)]


def _name(decision: Decision, titles: Titles) -> tuple[str, list[str]]:
    summaries = [_summary(option.contents, titles) for option in decision.options]
    if decision.is_yes_or_no:
        return (decision.is_chance and summaries[0]) or decision.question, ["yes", "no"]
    first_words = {_first_word(summary) for summary in summaries if summary}
    name = f"{first_words.pop() if len(first_words) == 1 else 'Choice'} (1 of {len(summaries)})"
    if any(summaries):
        return name, [summary or "Keep as it is" for summary in summaries]
    return name, [f"Case {index}" for index in range(len(summaries))]


def _summary(items: Sequence[Item], titles_of: Titles) -> str:
    """Describe what a branch does, in a few words."""
    steps = list(_steps_in(items))
    main = [step for step in steps if not step.kind.only_recodes and step.kind is not StepKind.CLIP]
    titles = list(dict.fromkeys(title for step in main for title in titles_of(step)))
    titles = titles or [title for step in steps for title in titles_of(step)]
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


def _distinct(names: list[str]) -> list[str]:
    """Number each name that has occurred before, as in "Flip", "Flip #2"."""
    repeats = [names[:index].count(name) for index, name in enumerate(names)]
    return [f"{name} #{count + 1}" if count else name for name, count in zip(names, repeats, strict=True)]
