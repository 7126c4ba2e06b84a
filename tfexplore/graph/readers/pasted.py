"""Extraction of a text graph from pasted text, which may have titles, code fences, line numbers or patch markers."""

import re
from dataclasses import dataclass, field
from itertools import pairwise

from tfexplore.utils.formatting import format_count

_STRING = r""""(?:[^"\\\n]+|\\.)*+"|'(?:[^'\\\n]+|\\.)*+'"""
_FIELD = re.compile(
    r"\b(?:(?:node|library|versions|debug_info)\s*:?\s*[{<](?=[\s+]*(?:#|\w+\s*[:{<]|[}>]|\Z))|version: *\d+\s)"
)
_GAP = re.compile(r"(?:[\s,;]|#.*)*+")
_BRACKET = re.compile(rf"{_STRING}|#.*|([{{<])|([}}>])")
_HUNK = re.compile(r"@@ -\d+(?:,\d+)? \+\d+(?:,\d+)? @@")
_FLATTENED_MARK = re.compile(rf"{_STRING}|(?<!\S)(?<!: )([-+])(?![\d.])")
_GRAPH_LINE = re.compile(r"(?<!\S)(?:[{}]|\w+:)(?!\S)")
_LINE_NUMBER = re.compile(r"^[ \t]*(\d+)(?:[.:]|[ \t]*[|│])?(?=\s|$|[a-z}])", re.MULTILINE)
# Leading numbers are line numbers if most of them count up by one. The text around a listing may add a few others.
_MIN_CONSECUTIVE_SHARE = 0.8
_CONTAINERS = {
    "a raw string in source code": re.compile(r'R"(?P<end>\w*)\((?P<body>.*?)\)(?P=end)"', re.DOTALL),
    "a string in source code": re.compile(r"""(?P<end>"{3}|'{3})(?P<body>.*?)(?P=end)""", re.DOTALL),
    "a Markdown fence": re.compile(r"^ *(?P<end>```+|~~~+)[^\n]*(?P<body>.*?)(?P=end)", re.DOTALL | re.MULTILINE),
}


@dataclass
class Recovered:
    """The extracted graph text. Its lines keep their numbers, so that errors refer to the right line of the file."""

    text: str
    notes: list[str] = field(default_factory=list)
    truncation: str | None = None  # The reason why the text is incomplete, if it is.


def recover(text: str) -> Recovered | None:
    """Return the graph text without its surroundings, or None if the text contains no graph."""
    if _is_clean(text):
        return Recovered(text)
    found = Recovered(re.sub(r"\r\n?", "\n", text).replace("\xa0", " "))
    _remove_line_numbers(found)
    _apply_patch(found)
    _extract_from_container(found)
    _remove_flattened_patch_marks(found)
    return found if _trim(found) else None


def _is_clean(text: str) -> bool:
    """Return whether the text is formatted as TensorFlow writes it. Such text needs none of the slower checks."""
    starts_with_field = bool(re.match(r"(node|library) \{\r?\n  \w", text))
    return starts_with_field and text[-9:].rstrip().endswith("\n}") and "`" not in text


def _remove_line_numbers(found: Recovered) -> None:
    numbers = [int(number[:9]) for number in _LINE_NUMBER.findall(found.text)]
    consecutive = sum(later == earlier + 1 for earlier, later in pairwise(numbers))
    if consecutive >= max(2, _MIN_CONSECUTIVE_SHARE * len(numbers)) and consecutive >= found.text.count("{"):
        found.text = _LINE_NUMBER.sub("", found.text)
        found.notes.append("Removed the line numbers of a code listing.")


def _apply_patch(found: Recovered) -> None:
    if re.search(f"^{_HUNK.pattern}.*\n[-+ ]", found.text, re.MULTILINE):
        found.text = re.sub(r"^(-.*|\+)", "", found.text, flags=re.MULTILINE)
        found.text = re.sub(r"^(@@ -0,0 .*|\\ No newline.*)", "", found.text, flags=re.MULTILINE)
        found.notes.append("The text is a patch. Read the graph as it is after the patch.")


def _extract_from_container(found: Recovered) -> None:
    for container, pattern in _CONTAINERS.items():
        graphs = [match for match in pattern.finditer(found.text) if _FIELD.search(match["body"])]
        if not graphs:
            continue
        best = max(graphs, key=lambda match: len(match["body"]))
        found.text = "\n" * found.text.count("\n", 0, best.start("body")) + best["body"]
        others = f" (the longest of {len(graphs)} that contain graph text)" if len(graphs) > 1 else ""
        found.notes.append(f"Read the graph from {container}{others}.")


def _remove_flattened_patch_marks(found: Recovered) -> None:
    """Apply a patch that was copied from a web page as a single line, which still has each line's + or - sign."""
    if not re.match(r"\s*\+", found.text):
        return
    marks = [mark for mark in _FLATTENED_MARK.finditer(found.text) if mark[1]]
    ends = [*(mark.start() for mark in marks), len(found.text)][1:]
    lines = [(mark[1], found.text[mark.end() : end]) for mark, end in zip(marks, ends, strict=True)]
    # Unchanged lines have no sign, so one that follows a removed line would be removed with it.
    if any(mark == "-" and len(_GRAPH_LINE.findall(line)) > 1 for mark, line in lines):
        found.truncation = "it is a patch without line breaks, so the removed lines cannot be identified"
    found.text = "\n".join(line for mark, line in lines if mark == "+")
    found.notes.append("The text is a patch without line breaks. Read the graph as it is after the patch.")


def _trim(found: Recovered) -> bool:
    """Remove the text before the graph's first field and after its last. Return False if there is no graph field."""
    text = found.text
    first = _FIELD.search(text)
    if first is None:
        return False
    end = _end_of_fields(text, first.start())
    above, below = text[: first.start()], text[end or len(text) :]
    if _HUNK.search(text, first.start(), end or len(text)):
        found.truncation = "it is in a patch that omits the lines between its hunks"
    elif end is None:
        found.truncation = f"it ends inside a block, at line {text.rstrip().count(chr(10)) + 1:,}"
    elif above.count("}") > above.count("{"):
        found.truncation = "it begins in the middle of a block"
    elif above.count("{") > above.count("}") and re.search(r"\w\s*\{\s*\Z", above):
        return False  # The nodes belong to another kind of message.
    if _FIELD.search(below):
        return True  # There is an error between two nodes, and the parser will report its position.
    found.text = "\n" * above.count("\n") + text[first.start() : end]
    for where, skipped in (("above", above), ("below", below)):
        if not _GAP.fullmatch(skipped):
            lines = sum(bool(line.strip()) for line in skipped.splitlines())
            found.notes.append(f"Skipped {format_count(lines, 'line')} of other text {where} the graph.")
    return True


def _end_of_fields(text: str, position: int) -> int | None:
    """Return the position after a sequence of top-level fields, or None if the text ends inside a field."""
    end = position
    while field_start := _FIELD.match(text, position):
        end, depth = field_start.end(), int(field_start[0][-1] in "{<")
        brackets = _BRACKET.finditer(text, end)
        while depth:
            if (bracket := next(brackets, None)) is None:
                return None
            end, depth = bracket.end(), depth + bool(bracket[1]) - bool(bracket[2])
        position = gap.end() if (gap := _GAP.match(text, end)) else end
    is_cut_field = position < len(text) and re.fullmatch(r"(no?d?e?|lib\w*|ver\w*)[\s{]*\w*\s*", text[position:])
    return None if is_cut_field else end
