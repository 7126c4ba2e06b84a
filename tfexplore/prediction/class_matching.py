"""Matches the classes of the samples to those of the model."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from tfexplore.prediction.class_names import has_background_output
from tfexplore.prediction.tasks.segmentation import BACKGROUND
from tfexplore.utils.formatting import format_count, format_list

_VOID = 255  # Pascal VOC and Cityscapes give this value to pixels that are not labelled.
_MIN_ORDER_AGREEMENT = 0.9  # Real lists of names have a few duplicates and other spellings.
_MIN_MATCHED_BY_NAME = 0.5  # If fewer names match, and the numbers of classes are equal, the order is more reliable.


class ClassMatch(NamedTuple):
    numbers: dict[Any, int]  # The model's class for each label of the samples.
    note: str


def class_matches(
    labels: Collection[Any], sample_names: Mapping[Any, str], model_names: Mapping[int, str], class_count: int | None
) -> list[ClassMatch]:
    """Return the plausible ways to match the samples' labels to the model's classes. There may be none.

    Args:
        labels: The labels that occur in the samples.
        sample_names: The name of every label that the data set defines, whether it occurs or not.
        model_names: The name of each of the model's classes, if they are known.
        class_count: The number of the model's classes, if it is known.
    """
    names = {label: label for label in labels if isinstance(label, str)} | dict(sample_names)
    by_name = _match_names(names, model_names)
    by_number = list(_match_numbers({*labels, *names}, class_count or len(model_names) or None, class_count is None))
    for match in by_number if by_name else ():
        agreeing = [label for label, number in by_name.items() if match.numbers.get(label) == number]
        if len(agreeing) >= _MIN_ORDER_AGREEMENT * len(by_name):
            return [ClassMatch(match.numbers, "The samples' classes were matched to the model's by name.")]
    if not by_name or (by_number and len(by_name) < _MIN_MATCHED_BY_NAME * len(names)):
        return by_number
    note = "The samples' classes were matched to the model's by name."
    if missing := sorted(str(names.get(label, label)) for label in labels if label not in by_name):
        note += f" The metrics leave out {format_count(len(missing), 'class', 'classes')} that the model lacks: "
        note += f"{format_list(missing, 5)}."
    return [ClassMatch({BACKGROUND: 0} | by_name, note)]


def _match_names(names: Mapping[Any, str], model_names: Mapping[int, str]) -> dict[Any, int]:
    """Match the labels whose name, or one of whose synonyms, is that of exactly one class."""
    numbers = defaultdict(set)
    for number, name in model_names.items():
        for spelling in _spellings(name):
            numbers[spelling].add(number)
    found = {}
    for label, name in names.items():
        if unique := [numbers[spelling] for spelling in _spellings(name) if len(numbers[spelling]) == 1]:
            [found[label]] = unique[0]
    return found


@lru_cache(maxsize=2**16)  # The classes are matched again for each candidate preprocessing.
def _spellings(name: str) -> tuple[str, ...]:
    """Return the forms of a name such as "n01440764 tench, Tinca tinca", the most specific first."""
    wordnet_ids = re.findall(r"^n\d{8}", name)
    words = re.sub(r"^n\d{8}|^\d+[._ -]+(?=\D)", "", name)
    forms = [re.sub(r"[\W_]+", " ", form).strip().casefold() for form in (words, *words.split(","))]
    return tuple(filter(None, [*wordnet_ids, *forms]))


def _match_numbers(labels: set[Any], class_count: int | None, is_detector: bool) -> Iterator[ClassMatch]:
    """Yield the matches by the labels' numbers or, for labels that are names, by their sorted order."""
    first = int(has_background_output(class_count))
    if any(isinstance(label, str) for label in labels):
        ordered = sorted(map(str, labels))
        if class_count and len(ordered) in (class_count, class_count - first):
            numbers = {label: number for number, label in enumerate(ordered, class_count - len(ordered))}
            yield ClassMatch(numbers, "The samples' classes were matched to the model's in sorted order, as in Keras.")
        elif class_count and all(label.isdecimal() and int(label) < class_count for label in ordered):
            yield ClassMatch({label: int(label) for label in ordered}, "The names of the classes were read as numbers.")
        return
    if class_count == 2 and labels == {0, _VOID}:
        yield ClassMatch({0: 0, _VOID: 1}, f"The label {_VOID} was read as class 1.")
        return
    numbered = labels - {_VOID} if class_count and class_count <= _VOID else labels
    fits_unchanged = not class_count or all(0 <= label < class_count for label in numbered)
    # Data sets and models disagree about whether the background counts as class 0.
    shifts = (0, 1, -1) if is_detector or first else (0,) if fits_unchanged else (-1,)
    for shift in shifts:
        numbers = {label: int(label) + shift for label in numbered}
        if all(0 <= number < (class_count or number + 1) for number in numbers.values()):
            note = (
                f"The model's class numbers were taken to be the samples' labels {'plus' if shift > 0 else 'minus'} 1."
            )
            yield ClassMatch(numbers, note if shift else "")
