"""Converts a pipeline's outline to data for the branch diagram, and describes its paths in words."""

from collections.abc import Iterator, Sequence

from tfexplore.augment.model import Decision, Item, Option, Picks
from tfexplore.augment.paths import decisions_among
from tfexplore.utils.formatting import percent, shorten_middle
from tfexplore.viewers.augment.state import ForkView, LaneView, PathWord, StopView


def diagram(items: Sequence[Item]) -> list[StopView | ForkView]:
    return [_fork(item) if isinstance(item, Decision) else StopView(id=item.id, title=item.title) for item in items]


def _fork(decision: Decision) -> ForkView:
    is_question = not decision.is_chance or not any(option.contents for option in decision.options)
    return ForkView(
        id=decision.id,
        name=decision.name,
        question=f"{shorten_middle(decision.name, 32)}?" if is_question else "",
        lanes=[
            LaneView(label=option.label, chip=_chip(option, is_question), items=diagram(option.contents))
            for option in decision.options
        ],
    )


def _chip(option: Option, is_question: bool) -> str:
    words = [] if option.probability is None else [percent(option.probability)]
    if is_question:
        words.append(option.label)
    elif not option.contents:
        words.append("skip")
    return " ".join(words) or "?"


def path_words(items: Sequence[Item], picks: Picks) -> Iterator[PathWord]:
    """Yield the choices that distinguish one path from the others."""
    for decision in decisions_among(items):
        if decision.id not in picks:
            continue
        option = decision.options[picks[decision.id]]
        inner = list(path_words(option.contents, picks))
        is_skipped = decision.is_yes_or_no and option is decision.options[1]
        text = decision.name if decision.is_yes_or_no else option.label
        is_repeated_inside = not decision.is_yes_or_no and any(word["text"] == text for word in inner)
        if len(decision.options) > 1 and not is_repeated_inside:
            yield PathWord(text=text, isSkipped=is_skipped)
        yield from inner
