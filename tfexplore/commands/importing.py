"""Resolves an argument such as package.module:function on the command line."""

import inspect
import pkgutil
import re
import sys
from pathlib import Path

from tfexplore.errors import TfExploreError


def resolve(word: str) -> object:
    """Return the named object, or the word itself if it is a path. A function without parameters is called."""
    if not re.fullmatch(r"[A-Za-z_][\w.]*:[A-Za-z_][\w.]*", word) or Path(word).exists():
        return word
    if str(Path.cwd()) not in sys.path:  # An installed script, unlike `python -m`, does not look in the current folder.
        sys.path.insert(0, str(Path.cwd()))
    try:
        found = pkgutil.resolve_name(word)
        parameters = inspect.signature(found).parameters.values() if inspect.isfunction(found) else None
        is_factory = parameters is not None and all(each.default is not each.empty for each in parameters)
        return found() if is_factory else found
    except Exception as error:  # The user's code may raise anything.
        raise TfExploreError(
            f"Loading {word} failed with {type(error).__name__}: {error}. Check that Python can import it from here."
        ) from None
