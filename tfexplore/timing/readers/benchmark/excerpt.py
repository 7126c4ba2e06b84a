"""Reads a benchmark table from which columns were removed. Only the times and the names or op types are required."""

import csv
import re
from itertools import takewhile

import numpy as np
import pandas as pd

from tfexplore.errors import TfExploreError
from tfexplore.timing.profile import Profile
from tfexplore.timing.readers.benchmark.table import COLUMN, TEXT_COLUMNS
from tfexplore.timing.tables import ops_table
from tfexplore.utils.formatting import format_count

_AVERAGE = re.compile(r"^.*avg[ \t_]ms.*$", re.IGNORECASE | re.MULTILINE)
_NUMBER = r"[0-9]+(?:[.,][0-9]+)?(?:e[-+]?[0-9]{1,2})?"
_COMPLETE_SHARE = 0.995  # The percentages of a complete table may add up to slightly under 100, due to rounding.


def add_excerpt(profile: Profile, text: str) -> bool:
    """Add the rows of the first such table in `text` to the profile, and return whether a table was found."""
    text = re.sub(r"\r\n?", "\n", text)
    for header in _AVERAGE.finditer(text):
        separator = next((mark for mark in "|;,\t" if mark in header[0].strip()), None)
        columns = _columns(header[0], separator)
        known = list(filter(None, columns))
        if "avg" in known and ("op" in known or "name" in known) and len(set(known)) == len(known):
            rows, unreadable = _rows(text[header.end() :].splitlines(), columns, separator)
            if rows.empty:
                raise TfExploreError(f"{profile.name} has a table header but no matching rows. Paste the whole table.")
            _fill(profile, rows)
            profile.notes += [f"Could not read {format_count(unreadable, 'row')} of the table."] if unreadable else []
            return True
    return False


def _cells(line: str, separator: str) -> list[str]:
    line = line.strip().strip("|")[:100_000]
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]


def _columns(header: str, separator: str | None) -> list[str]:
    """Return the key of each column in the header, or "" for a column that benchmark_model does not print."""
    if separator is None:
        return [str(match.lastgroup) for match in COLUMN.finditer(header)]
    matches = (COLUMN.fullmatch(cell.strip("[]* ")) for cell in _cells(header, separator))
    return [str(match.lastgroup) if match else "" for match in matches]


def _rows(lines: list[str], columns: list[str], separator: str | None) -> tuple[pd.DataFrame, int]:
    """Return the rows of the table, and the number of rows that could not be read."""
    patterns = [r"(\S.*?)" if each in TEXT_COLUMNS else rf"({_NUMBER})\s?%?" if each else "(.*?)" for each in columns]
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
                f"In the table row {line.replace(chr(0), ' | ')[:120]!r}, a cell is not a plain number. Write "
                "numbers like 1900.5, without units or thousands separators."
            )
        else:
            unreadable += bool(re.search(r"\d[.,]\d", line))
    table = pd.DataFrame(rows, columns=columns).drop(columns="", errors="ignore")
    for name in table.columns.difference(list(TEXT_COLUMNS)) if rows else ():
        table[name] = table[name].str.replace(",", ".").astype(float)
    return table, unreadable


def _fill(profile: Profile, rows: pd.DataFrame) -> None:
    """Add the rows to the profile. A node's average is per call, but an op type's average is for all its nodes."""
    is_per_node = "name" in rows
    times = rows["avg"] * (rows["calls"].clip(lower=1) if is_per_node and "calls" in rows else 1)
    share = rows["share"].sum() / 100 if "share" in rows else 0
    total = profile.op_time_ms = float(times.sum() / (share if 0 < share < _COMPLETE_SHARE else 1))
    profile.complete = is_per_node and share >= _COMPLETE_SHARE
    if is_per_node:
        ops = rows["op"].tolist() if "op" in rows else ["unknown"] * len(rows)
        calls, starts = rows.get("calls", np.nan), rows.get("start", np.nan)
        names = rows["name"].tolist()
        profile.ops = ops_table(names, ops, total, time_ms=times, call_ms=rows["avg"], calls=calls, start_ms=starts)
    else:
        types = pd.DataFrame({"op": rows["op"], "count": rows.get("count", np.nan), "time_ms": times})
        profile.op_types = types.assign(share=times / (total or np.nan))
    caveat = "" if share else " It has no percentages, so the op time is the sum of these rows only."
    profile.notes = [f"The table has only some of the benchmark's columns.{caveat}"]
