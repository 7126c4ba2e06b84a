"""The exception that every bad input raises."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any


class TfExploreError(Exception):
    """What every bad input raises. It says what is wrong, where, and what to do next."""

    def _render_traceback_(self) -> list[str]:
        # IPython calls this. The fault is in the input, so our stack frames would only hide the message.
        return [f"TfExploreError: {self}"]


class UnknownNameError(TfExploreError, KeyError):
    """A name that is not there. It is a KeyError too, as a failed look-up should be."""

    __str__ = Exception.__str__  # KeyError would put the message in quotes


def unknown_name(what: str, name: object, known: Iterable[str]) -> UnknownNameError:
    """The error for a name that is not among `known`, offering the nearest ones."""
    wanted, choices = str(name), list(known)
    if len(choices) <= 12:
        hint = f"Choose from: {', '.join(map(repr, choices))}." if choices else "There are none."
    else:
        endings = [choice for choice in choices if choice.lower().endswith(f"/{wanted.lower()}")]
        nearest = (endings + get_close_matches(wanted, choices, cutoff=0.5))[:3]
        hint = f"The nearest are: {', '.join(map(repr, nearest))}." if nearest else "Check the spelling."
    return UnknownNameError(f"There is no {what} named {name!r}. {hint}")


def as_dict(value: object, argument: str, example: str) -> dict[Any, Any]:
    """An optional argument that maps names to values."""
    if value is not None and not isinstance(value, Mapping):
        raise TfExploreError(f"{argument}= takes a dict, not a {type(value).__name__}. Give one such as {example}.")
    return dict(value or {})
