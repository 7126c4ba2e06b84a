"""The pandas dtype for text columns, and a search in such a column."""

import fnmatch
import re

import pandas as pd

from tfexplore.errors import TfExploreError

# pandas 3 has a dtype for text. In pandas 2 it is `object`, and astype("str") would turn a missing value into "None".
TEXT = pd.Series([""]).dtype


def matches(texts: "pd.Series[str]", pattern: str) -> "pd.Series[bool]":
    """Return which texts contain `pattern`, ignoring case.

    The pattern is first tried as plain text. If nothing matches, it is tried as a glob or a regular expression.
    """
    if not isinstance(pattern, str):
        raise TfExploreError(f"The pattern {pattern!r} is not a string. Pass part of a name, a glob or a regex.")
    found = texts.str.contains(pattern, case=False, regex=False)
    if found.any() or not re.search(r"[*?^$|\\\[(+]", pattern):
        return found
    is_glob = not re.search(r"[\^$|\\(+]|\.\*", pattern)
    try:
        compiled = re.compile(fnmatch.translate(f"*{pattern}*") if is_glob else pattern, re.IGNORECASE)
    except re.error:
        return found
    test = compiled.match if is_glob else compiled.search
    return pd.Series([bool(test(text)) for text in texts.tolist()], index=texts.index, dtype=bool)
