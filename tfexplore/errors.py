"""The exception that bad input raises."""

from collections.abc import Callable, Iterable, Mapping
from difflib import get_close_matches
from numbers import Real
from typing import Any, NamedTuple

_MAX_LISTED_CHOICES = 12


class Argument(NamedTuple):
    """An argument that an error message mentions. The magics and the command line show it as a flag."""

    name: str
    value: object = None

    def __str__(self) -> str:
        return f"{self.name}=" if self.value is None else f"{self.name}={self.value!r}"


class TfExploreError(Exception):
    """Raised for bad input. The message says what is wrong, where, and what to do next.

    Args:
        *args: The parts of the message, in order: text, and the arguments that it mentions.
    """

    def __str__(self) -> str:
        return self.format(str)

    def format(self, format_argument: Callable[[Argument], str]) -> str:
        """Return the message, with each argument that it mentions written by `format_argument`."""
        return "".join(format_argument(part) if isinstance(part, Argument) else str(part) for part in self.args)

    def _render_traceback_(self) -> list[str]:
        # IPython calls this. The problem is in the input, so our stack frames would only hide the message.
        return [f"TfExploreError: {self}"]


class UnknownNameError(TfExploreError, KeyError):
    """Raised when a name is not found. It is also a KeyError, like any failed lookup."""


def unknown_name(what: str, name: object, known: Iterable[str]) -> UnknownNameError:
    """Return the error for a name that is not in `known`. The message suggests the closest names."""
    wanted, choices = str(name), list(known)
    if len(choices) <= _MAX_LISTED_CHOICES:
        hint = f"Choose from: {', '.join(map(repr, choices))}." if choices else "There are none."
    else:
        endings = [choice for choice in choices if choice.lower().endswith(f"/{wanted.lower()}")]
        closest = (endings + get_close_matches(wanted, choices, cutoff=0.5))[:3]
        hint = f"The closest names are: {', '.join(map(repr, closest))}." if closest else "Check the spelling."
    return UnknownNameError(f"There is no {what} named {name!r}. {hint}")


def as_count(value: Any, argument: str) -> int:
    """Return an argument such as 100 or 1e2 as an int, and raise an error unless it is a whole number from 1."""
    if not isinstance(value, Real) or not float(value).is_integer() or value < 1:
        raise TfExploreError(Argument(argument, value), " is not valid. Use a whole number, 1 or more.")
    return int(float(value))


def as_dict(value: object, argument: str, example: str) -> dict[Any, Any]:
    """Return an optional mapping argument as a dict, and raise an error if it has another type."""
    if value is not None and not isinstance(value, Mapping):
        raise TfExploreError(Argument(argument), f" must be a dict such as {example}, not a {type(value).__name__}.")
    return dict(value or {})
