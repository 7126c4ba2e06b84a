"""Declares commands, and parses and runs them with argparse."""

import argparse
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, NoReturn

from tfexplore.errors import Argument, TfExploreError

Run = Callable[[argparse.Namespace], Any]

_FLAG_NAMES = {"outputs": "output", "shapes": "shape", "values": "set"}  # for arguments whose flag is named differently


class Parameter(NamedTuple):
    """The arguments for one call of argparse's `add_argument`."""

    names: tuple[str, ...]
    settings: dict[str, Any]
    is_source: bool = False


def option(*names: str, **settings: Any) -> Parameter:
    """Declare a flag whose value is used as it was typed."""
    return Parameter(names, settings)


def source(name: str, **settings: Any) -> Parameter:
    """Declare a positional argument or a flag whose value is a path or, in a notebook, a Python variable."""
    return Parameter((name,), {"metavar": name.lstrip("-").upper(), **settings}, is_source=True)


class Command(NamedTuple):
    name: str
    summary: str
    parameters: tuple[Parameter, ...]
    run: Run
    other_options: str = ""  # If set, the command accepts undeclared options, and this text describes them in --help.

    def extended(self, *parameters: Parameter) -> Callable[[Callable[[Any, argparse.Namespace], Any]], "Command"]:
        """Return a decorator for a function that handles this command's result. It may add `parameters`."""

        def decorate(handle: Callable[[Any, argparse.Namespace], Any]) -> "Command":
            return self._replace(
                parameters=(*self.parameters, *parameters), run=lambda arguments: handle(self.run(arguments), arguments)
            )

        return decorate


def command(name: str, summary: str, *parameters: Parameter, other_options: str = "") -> Callable[[Run], Command]:
    """Return a decorator that turns a function into a Command."""
    return partial(Command, name, summary, parameters, other_options=other_options)


class HelpRequested(Exception):  # noqa: N818
    """Raised with the help text, because argparse would print the text and exit the process."""


class Parser(argparse.ArgumentParser):
    """An ArgumentParser that raises exceptions instead of exiting."""

    def error(self, message: str) -> NoReturn:
        raise TfExploreError(f"{message[0].upper()}{message[1:]}. See `{self.prog} --help`.")

    def print_help(self, file: Any = None) -> NoReturn:
        raise HelpRequested(self.format_help())

    @property
    def flags(self) -> list[str]:
        return [flag for action in self._actions for flag in action.option_strings if flag.startswith("--")]

    def format_argument(self, argument: Argument) -> str:
        """Write a Python argument as this command's flag, or unchanged if the command has no flag for it."""
        flag = f"--{_FLAG_NAMES.get(argument.name, argument.name)}".replace("_", "-")
        if flag not in self.flags:
            return str(argument)
        if isinstance(argument.value, Mapping):
            return " ".join(f"{flag} {name}={_flag_value(value)}" for name, value in argument.value.items())
        return flag if argument.value is None else f"{flag} {_flag_value(argument.value)}"


def _attach_negative_values(words: Sequence[str]) -> list[str]:
    """Join a value such as -1..1 to the flag before it, because argparse would take it for another flag."""
    joined: list[str] = []
    for word in words:
        if joined and re.fullmatch(r"--[\w-]+", joined[-1]) and re.match(r"-\d", word):
            joined[-1] += f"={word}"
        else:
            joined.append(word)
    return joined


def _flag_value(value: object) -> str:
    return ",".join(map(str, value)) if isinstance(value, tuple | list) else str(value)


class Commands:
    """The commands of one program. `resolve` converts the word that was typed for a `source` to its value."""

    def __init__(
        self, program: str, description: str, commands: Iterable[Command], resolve: Callable[[str], object] = str
    ) -> None:
        self.parser = Parser(program, description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
        subparsers = self.parser.add_subparsers(metavar="COMMAND", required=True)
        self.parsers: dict[str, Parser] = subparsers.choices
        for each in commands:
            parser = subparsers.add_parser(
                each.name, help=each.summary, description=each.summary, epilog=each.other_options
            )
            parser.set_defaults(command=each, resolve=resolve)
            for names, settings, is_source in each.parameters:
                argument = parser.add_argument(*names, **settings)
                if is_source:
                    argument.type = resolve

    def run(self, words: Sequence[str]) -> Any:
        """Run the command that `words` name, and return its result. Errors mention flags, not Python arguments."""
        arguments, others = self.parser.parse_known_args(_attach_negative_values(words))
        if others and not arguments.command.other_options:
            self.parser.error(f"unrecognized arguments: {' '.join(others)}")
        arguments.other_options = others
        format_argument = self.parsers[arguments.command.name].format_argument
        try:
            result = arguments.command.run(arguments)
        except TfExploreError as error:
            raise TfExploreError(error.format(format_argument)) from None
        if hasattr(result, "format_arguments_with"):
            result.format_arguments_with(format_argument)
        return result
