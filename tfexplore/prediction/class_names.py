"""Reads the names of a model's classes from a list, a dict or a file."""

import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

import yaml

from tfexplore.errors import Argument, TfExploreError
from tfexplore.files import read_source

_BACKGROUND = re.compile(r"(?i)[\W_]*(background|bg|dummy|none|unknown|unlabell?ed)?[\W_]*")  # This includes "???".
_NUMBERED_LINE = re.compile(r"(\d+)[\s:,;=]+(.+)")


class ClassNames(dict[int, str]):
    """The name of each class number. `is_list` says that the numbers are only positions in a list."""

    is_list = False

    @classmethod
    def listed(cls, names: Iterable[object]) -> "ClassNames":
        found = cls(enumerate(str(name).strip() for name in names))
        found.is_list = True
        return found


def read_class_names(classes: Any) -> ClassNames:
    if isinstance(classes, str | os.PathLike):
        return _from_text(read_source(classes).text)
    try:
        if not isinstance(classes, Mapping):
            return ClassNames.listed(classes)
        if all(isinstance(value, int) for value in classes.values()):  # Keras's class_indices has this form.
            return ClassNames({number: str(name) for name, number in classes.items()})
        # Keras's ImageNet index has an id and a name for each number.
        return ClassNames(
            {int(key): str(name[-1] if isinstance(name, list) else name) for key, name in classes.items()}
        )
    except (TypeError, ValueError):
        raise TfExploreError(
            Argument("classes"), " must be a list of names, a dict of them by number, or a file."
        ) from None


def _from_text(text: str) -> ClassNames:
    if items := re.findall(r"item\s*:?\s*\{(.*?)\}", text, re.DOTALL):
        return ClassNames(filter(None, map(_label_map_item, items)))
    if re.match(r"\s*[\[{]", text) or re.search(r"(?m)^names\s*:", text):
        try:
            parsed = yaml.safe_load(text.replace("\t", " "))
        except yaml.YAMLError as error:
            raise TfExploreError("The file in ", Argument("classes"), f" is not valid JSON or YAML: {error}") from None
        return read_class_names(parsed.get("names", parsed) if isinstance(parsed, dict) else parsed)
    lines = [line.strip() for line in text.splitlines() if line.strip(" \t,;")]
    lines = re.split(r"[,;\t]", lines[0]) if len(lines) == 1 else lines
    numbered = [match for line in lines if (match := _NUMBERED_LINE.fullmatch(line))]
    numbers = [int(match[1]) for match in numbered]
    # One line that has no number is a header. Names such as "20 km/h" do not count up from 0 or 1.
    if len(numbered) >= max(2, len(lines) - 1) and min(numbers) <= 1 and len(set(numbers)) == len(numbers):
        return ClassNames({int(match[1]): match[2].strip("\"' ") for match in numbered})
    return ClassNames.listed(line.strip("\"' ") for line in lines)


def _label_map_item(item: str) -> tuple[int, str] | None:
    """Return the number and name in one item of an Object Detection API label map."""
    number, names = re.search(r"\bid\s*:\s*(\d+)", item), re.findall(r"(display_)?name\s*:\s*[\"'](.*)[\"']", item)
    return (int(number[1]), max(names)[1]) if number and names else None


def aligned(names: ClassNames, class_count: int | None, first_class: int) -> dict[int, str] | None:
    """Return the names under the numbers that the model outputs, or None if there are too many or too few."""
    if not names:
        return {}
    first = min(names)
    has_background = bool(_BACKGROUND.fullmatch(names[first]))
    if class_count is None:  # The model is a detector, which never outputs the background.
        is_relative = names.is_list or first_class == 0
        shift = first_class - first - has_background if is_relative else 0
    elif len(names) == class_count:
        shift = -first
    elif len(names) == class_count + 1 and has_background:
        shift = -first - 1
    elif len(names) == class_count - 1 and (first == 1 or has_background_output(class_count)):
        return {0: "background"} | {number - first + 1: name for number, name in names.items()}
    else:
        return None
    return {number + shift: name for number, name in names.items() if number + shift >= 0}


def has_background_output(class_count: int | None) -> bool:
    """Return whether a model is an ImageNet classifier whose first output is an extra class for the background."""
    return class_count == 1001
