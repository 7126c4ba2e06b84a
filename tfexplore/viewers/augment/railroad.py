"""A pipeline's outline as data for the branch diagram, and its paths in words."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from tfexplore.augment.find.decisions import Decision
from tfexplore.augment.find.outline import Item
from tfexplore.augment.steps.planning import Recipe
from tfexplore.wording import percent, shortened


def step_key(step: Recipe | Any) -> str:
    """The same for a Recipe and the Step that it gave."""
    return f"{step.function}:{step.node}:{step.title}"


def diagram(items: Sequence[Item]) -> list[dict[str, Any]]:
    return [
        _fork(item) if isinstance(item, Decision) else {"title": item.title, "key": step_key(item)} for item in items
    ]


def _fork(decision: Decision) -> dict[str, Any]:
    is_question = decision.kind == "data" or not any(option.contents for option in decision.options)
    lanes = []
    for option in decision.options:
        chance = "" if option.probability is None else percent(option.probability)
        word = option.label if is_question else "" if option.contents else "skip"
        lanes.append(
            {
                "label": option.label,
                "chip": f"{chance} {word}".strip() or "?",
                "items": diagram(option.contents),
            }
        )
    return {
        "name": decision.name,
        "question": f"{shortened(decision.name, 32)}?" if is_question else "",
        "lanes": lanes,
    }


def path_words(items: Sequence[Item], choices: Mapping[str, str]) -> Iterator[str]:
    """What tells one path from the others."""
    for decision in (item for item in items if isinstance(item, Decision)):
        option = next((option for option in decision.options if option.label == choices.get(decision.name)), None)
        if option is None or not decision.options[1:]:
            yield from path_words(option.contents, choices) if option else ()
            continue
        inner = list(path_words(option.contents, choices))
        if option.label == "no":
            yield f"not: {decision.name}"
        elif not any(words.endswith(option.label) for words in inner):
            yield decision.name if option.label == "yes" else option.label
        yield from inner
