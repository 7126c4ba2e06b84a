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
    shapes = [shape_of(line[:200]).split(r"\s+") for line in lines if line.strip()]
    shared = [words[0] for words in takewhile(lambda words: len(set(words)) == 1, zip(*shapes, strict=False))]
    if len(set(lines)) < _FEWEST_LINES or not any(shared):
        return text
    return re.sub("(?m)^" + r"[ \t]+".join(shared).replace(r"\s*", " *") + " ?", "", text)


def shape_of(prefix: str) -> str:
    """A pattern for the same text with any other numbers, such as times, which may be padded."""
    words = re.sub(r"(?<=[\[(]) +(?=\d)", "", prefix).split()
    return r"\s+".join(re.sub(r"\d+", r"\\s*\\d+", re.escape(word)) for word in words)
