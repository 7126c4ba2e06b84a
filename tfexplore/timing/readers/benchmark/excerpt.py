"""A table that someone cut down to a few columns before pasting it. It needs only times, and what they are of."""

import csv
import re
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd

from tfexplore.errors import TfExploreError
from tfexplore.timing.profile import Profile
from tfexplore.timing.readers.benchmark.table import COLUMN
from tfexplore.timing.tables import ops_table
from tfexplore.utils.formatting import counted

_AVERAGE = re.compile(r"^.*avg[ \t_]ms.*$", re.IGNORECASE | re.MULTILINE)
_NUMBER = r"[0-9]+(?:[.,][0-9]+)?(?:e[-+]?[0-9]{1,2})?"
_TEXTS = ("op", "name")


def add_excerpt(profile: Profile, text: str) -> bool:
    """Gives a profile the rows of the first such table. False if there is none."""
    text = re.sub(r"\r\n?", "\n", text)
    for header in _AVERAGE.finditer(text):
        separator = next((mark for mark in "|;,\t" if mark in header[0].strip()), None)
        columns = _columns(header[0], separator)
        if (
            "avg" in columns
            and {*_TEXTS} & {*columns}
            and len({*filter(None, columns)}) == len([*filter(None, columns)])
        ):
            rows, unreadable = _rows(text[header.end() :].splitlines(), columns, separator)
            if rows.empty:
                raise TfExploreError(f"{profile.name} has a table's header, but no row that fits it. Paste both again.")
            _fill(profile, rows)
            profile.notes += [f"Could not read {counted(unreadable, 'row')} of the table."] if unreadable else []
            return True
    return False


def _cells(line: str, separator: str) -> list[str]:
    line = line.strip().strip("|")[:100_000]
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]


def _columns(header: str, separator: str | None) -> list[str]:
    """With "" for one that is not the benchmark's."""
    if separator is None:
        return [str(match.lastgroup) for match in COLUMN.finditer(header)]
    matches = (COLUMN.fullmatch(cell.strip("[]* ")) for cell in _cells(header, separator))
    return [str(match.lastgroup) if match else "" for match in matches]


def _rows(lines: list[str], columns: list[str], separator: str | None) -> tuple[pd.DataFrame, int]:
    patterns = [r"(\S.*?)" if each in _TEXTS else rf"({_NUMBER})\s?%?" if each else "(.*?)" for each in columns]
    row = re.compile(("\0" if separator else r"\s+").join(patterns), re.IGNORECASE)
    rows, unreadable = [], 0
    for line in takewhile(lambda line: not _AVERAGE.match(line), lines):
        line = "\0".join(_cells(line.replace("\0", ""), separator)[: len(columns)]) if separator else line.strip()
        if re.match(r"(?i)\W*(total\b|timings \()", line):
            continue
        if match := row.fullmatch(line[:1000]):
            rows.append(match.groups())
        elif line.count("\0") == len(columns) - 1 > 0 and re.search(r"\d", line):
            raise TfExploreError(
                f"In the table's row {line.replace(chr(0), ' | ')[:120]!r}, a cell is not a plain number. Write "
                "such as 1900.5, with no unit and nothing between thousands."
            )
        else:
            unreadable += bool(re.search(r"\d[.,]\d", line))
    table = pd.DataFrame(rows, columns=columns).drop(columns="", errors="ignore")
    numbers = {
        str(name): table[name].str.replace(",", ".").astype(float) for name in table if name not in _TEXTS and rows
    }
    return table.assign(**numbers), unreadable


def _fill(profile: Profile, rows: pd.DataFrame) -> None:
    """A node's average is for one call; that of an op type is for all its nodes."""
    is_per_node = "name" in rows
    times = rows["avg"] * (rows["calls"].clip(lower=1) if is_per_node and "calls" in rows else 1)
    share = rows["share"].sum() / 100 if "share" in rows else 0
    total = profile.op_time_ms = float(times.sum() / (share if 0 < share < 0.995 else 1))
    profile.complete = is_per_node and share >= 0.995
    if is_per_node:
        ops = rows["op"].tolist() if "op" in rows else ["unknown"] * len(rows)
        numbers: dict[str, Any] = {
            "call_ms": rows["avg"],
            "calls": rows.get("calls", np.nan),
            "start_ms": rows.get("start", np.nan),
        }
        profile.ops = ops_table(rows["name"].tolist(), ops, total, time_ms=times, **numbers)
    else:
        types = pd.DataFrame({"op": rows["op"], "count": rows.get("count", np.nan), "time_ms": times})
        profile.op_types = types.assign(share=times / (total or np.nan))
    caveat = "" if share else " With no percentages, the op time is that of these rows alone."
    profile.notes = [f"The table has only some of the benchmark's columns.{caveat}"]
