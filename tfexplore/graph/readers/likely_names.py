"""The order in which the files of a folder or archive are tried as a graph. Their content still decides the format."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

from tfexplore.files import plain_name

_PATTERNS = ("*frozen*.pb", "saved_model.pb*", "*.pb", "*.pbtxt", "*.meta", "*.tflite", "*.keras", "*.h5", "*tfevents*")


def likeliest_first(names: Iterable[str]) -> list[str]:
    """Return the names that may be graph files, the likeliest first.

    Among folders that are named with a timestamp, as an Estimator's exports are, the newest comes first.
    """
    ranks = {}
    for name in names:
        if matched := [rank for rank, pattern in enumerate(_PATTERNS) if fnmatchcase(plain_name(name), pattern)]:
            parts = re.split(r"(?<![^/])(\d{1,18})(?=/)", name)
            ranks[name] = (matched[0], [-int(part) if index % 2 else part for index, part in enumerate(parts)])
    return sorted(ranks, key=ranks.__getitem__)
