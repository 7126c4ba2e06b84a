"""The tfexplore command. The exit status is 0 for success, 1 for a failed check, and 2 for bad input."""

import argparse
import os
import sys
from collections.abc import Sequence

from tfexplore import __version__
from tfexplore.commands.importing import resolve
from tfexplore.commands.parser import Commands, HelpRequested
from tfexplore.commands.terminal import COMMANDS
from tfexplore.errors import TfExploreError


def main(words: Sequence[str] | None = None) -> int:
    commands = Commands(
        "tfexplore", "Explore TensorFlow graphs, their augmentation and their timings.", COMMANDS, resolve
    )
    commands.parser.add_argument("--version", action=_ShowVersion, nargs=0, help="show the version")
    words = sys.argv[1:] if words is None else words
    try:
        return 1 if commands.run(words or ["--help"]) else 0
    except HelpRequested as text:
        print(text)
        return 0
    except BrokenPipeError:  # The output was piped to a program that has stopped reading, such as head.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141  # Shells report this for a broken pipe. A status of 0 could hide a failed check.
    except TfExploreError as error:
        print(f"tfexplore: {error}", file=sys.stderr)
        return 2


class _ShowVersion(argparse.Action):
    """Shows the version. argparse's own version action would exit the process."""

    def __call__(self, *_: object, **__: object) -> None:
        raise HelpRequested(f"tfexplore {__version__}")
