"""Removes the colour codes and prefixes that terminals, loggers and CI systems add to the lines of a log."""

import re
from itertools import takewhile

_COLOUR = re.compile(r"(?:\x1b|\^\[|␛|\\(?:033|x1b|u001b))\[[\d;?]*[A-Za-z]|\[[0-9]{1,2}(?:;\d{0,3})*m")
_COLOUR_END = re.compile(r"\[[\d;]*m(?!em)")
_MIN_LINES = 3


def strip_prefixes(text: str) -> str:
    """Return the text without colour codes, and without any prefix that all lines share, such as a timestamp."""
    text = text.replace("\xa0", " ")
    if _COLOUR_END.search(text):  # This search is much faster than the substitution.
        text = _COLOUR.sub("", text)
    head, tail = text[:20_000].rpartition("\n")[0], text[-20_000:].partition("\n")[2]
    lines = head.splitlines() + tail.splitlines()
    if len(set(lines)) < _MIN_LINES or not (shared := _shared_prefix(lines)):
        return text
    # A pattern that starts with a newline is matched several times faster than one that starts with ^.
    return re.sub("\n" + r"[ \t]+".join(shared).replace(r"\s*", " *") + " ?", "\n", "\n" + text)[1:]


def prefix_pattern(prefix: str) -> str:
    """Return a regular expression that matches the prefix with any numbers in it, which may be padded."""
    return r"\s+".join(map(_word_pattern, _words(prefix)))


def _shared_prefix(lines: list[str]) -> list[str]:
    """Return a pattern for each word that all the lines start with."""
    columns = zip(*(_words(line[:200]) for line in lines if line.strip()), strict=False)
    patterns = (set(map(_word_pattern, set(column))) for column in columns)
    return [pattern.pop() for pattern in takewhile(lambda pattern: len(pattern) == 1, patterns)]


def _words(text: str) -> list[str]:
    return re.sub(r"(?<=[\[(]) +(?=\d)", "", text).split()


def _word_pattern(word: str) -> str:
    return re.sub(r"\d+", r"\\s*\\d+", re.escape(word))
