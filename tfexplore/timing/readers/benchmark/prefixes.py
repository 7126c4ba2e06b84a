"""Takes off what terminals, loggers and CI systems add to a log's lines."""

import re
from itertools import takewhile

_COLOUR = re.compile(r"(?:\x1b|\^\[|␛|\\(?:033|x1b|u001b))\[[\d;?]*[A-Za-z]|\[[0-9]{1,2}(?:;\d{0,3})*m")
_COLOUR_END = re.compile(r"\[[\d;]*m(?!em)")
_FEWEST_LINES = 3


def undressed(text: str) -> str:
    """Without colour codes, and without any prefix that all its lines have, such as the time."""
    text = text.replace("\xa0", " ")
    if _COLOUR_END.search(text):  # far quicker than the substitution
        text = _COLOUR.sub("", text)
    lines = [
        line
        for part in (text[:20_000].rpartition("\n")[0], text[-20_000:].partition("\n")[2])
        for line in part.splitlines()
    ]
    if len(set(lines)) < _FEWEST_LINES or not (shared := _shared_opening(lines)):
        return text
    # A pattern that begins with a line break is found several times quicker than one that begins with ^.
    return re.sub("\n" + r"[ \t]+".join(shared).replace(r"\s*", " *") + " ?", "\n", "\n" + text)[1:]


def shape_of(prefix: str) -> str:
    """A pattern for the same text with any other numbers, such as times, which may be padded."""
    return r"\s+".join(map(_word_shape, _words(prefix)))


def _shared_opening(lines: list[str]) -> list[str]:
    """The shapes of the words that every line begins with."""
    columns = zip(*(_words(line[:200]) for line in lines if line.strip()), strict=False)
    shapes = (set(map(_word_shape, set(column))) for column in columns)
    return [shape.pop() for shape in takewhile(lambda shape: len(shape) == 1, shapes)]


def _words(text: str) -> list[str]:
    return re.sub(r"(?<=[\[(]) +(?=\d)", "", text).split()


def _word_shape(word: str) -> str:
    return re.sub(r"\d+", r"\\s*\\d+", re.escape(word))
