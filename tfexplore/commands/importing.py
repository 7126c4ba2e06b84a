"""Resolves an argument such as package.module:function on the command line."""

import inspect
import pkgutil
import re
import sys
from contextlib import redirect_stdout
from pathlib import Path

from tfexplore.errors import TfExploreError


def resolve(word: str) -> object:
    """Return the named object, or the word itself if it is a path. A function without parameters is called."""
    if not re.fullmatch(r"[A-Za-z_][\w.]*:[A-Za-z_][\w.]*", word) or Path(word).exists():
        return word
    if str(Path.cwd()) not in sys.path:  # An installed script, unlike `python -m`, does not look in the current folder.
        sys.path.insert(0, str(Path.cwd()))
    try:
        with redirect_stdout(sys.stderr):  # Anything that the user's code prints would corrupt the output of --json.
            found = pkgutil.resolve_name(word)
            return found() if _is_factory(found) else found
    except Exception as error:  # The user's code may raise anything.
        raise TfExploreError(
            f"Loading {word} failed with {type(error).__name__}: {error}. Check that Python can import it from here."
        ) from None


def _is_factory(found: object) -> bool:
    if not inspect.isfunction(found):
        return False
    return all(each.default is not each.empty for each in inspect.signature(found).parameters.values())
