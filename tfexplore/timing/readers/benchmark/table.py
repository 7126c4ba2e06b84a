"""Parses one printed table. The header determines the columns, the separator and the line prefix."""

import csv
import re
from array import array
from dataclasses import dataclass, field
from typing import Any

from tfexplore.timing.readers.benchmark.prefixes import prefix_pattern

_COLUMNS = {
    "op": r"node[\s_]+type|op",
    "start": r"start",
    "first": r"first",
    "cdf": r"cdf[\s_]*%",
    "share": r"(?:avg[\s_]*)?%",
    "avg": r"avg[\s_]ms",
    "avg_per_run": r"avg",
    "memory": r"mem[\s_]+kb",
    "calls": r"times[\s_]+called",
    "count": r"count",
    "name": r"name",
}
COLUMN = re.compile("|".join(rf"(?<![\w/.])(?P<{key}>{title})(?![\w/.])" for key, title in _COLUMNS.items()), re.I)
TEXT_COLUMNS = ("op", "name")
_NUMBER = re.compile(r"\s*(-?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|-?nan)\s*", re.IGNORECASE | re.ASCII)
_MAX_PENDING_ROWS = 2000  # Rows are converted in batches, because a string per cell takes several times the memory.

Row = tuple[str, ...]
Columns = dict[str, Any]  # lists of names, and arrays of numbers


@dataclass
class Table:
    columns: list[str]
    separator: str | None  # None for white space
    prefix: re.Pattern[str]  # the prefix that a logger adds to each line; it also matches a line without one
    extra_columns: int = 0  # the number of columns that a user added on the right
    title: str = ""
    pending: list[Row] = field(default_factory=list)  # the rows that have not been converted to numbers yet
    unreadable: int = 0

    @classmethod
    def from_header(cls, line: str) -> "Table | None":
        found = list(COLUMN.finditer(line))
        columns = [str(match.lastgroup) for match in found]
        has_average = "avg" in columns or "avg_per_run" in columns
        has_required = {"op", "share", "cdf"} <= {*columns} and has_average and {"name", "count"} & {*columns}
        if not has_required or len({*columns}) < len(columns):
            return None
        between = line[found[0].end() : found[1].start()]
        separator = next((mark for mark in ",;|" if mark in between), None)
        before = line[: found[0].start()].rstrip(f"[\"' \t{separator or ''}").strip()
        shape = prefix_pattern(before)
        if separator and separator in line[len(before) : found[0].start()] and before:
            # Skip the columns that a user added on the left.
            shape = rf"(?:[^{separator}]*[{separator}]){{{before.count(separator) + 1}}}"
        added = len(re.findall(rf"[{separator}]\W*\w", line[found[-1].end() :])) if separator else 0
        return cls(columns, separator, re.compile(rf"\s*(?:{shape})?"), added)

    def __post_init__(self) -> None:
        self._share, self._cdf = self.columns.index("share"), self.columns.index("cdf")
        self._after = len(self.columns) - self._cdf - 1
        self._numeric = [index for index, column in enumerate(self.columns) if column not in TEXT_COLUMNS]
        self._values: Columns = {column: [] if column in TEXT_COLUMNS else array("d") for column in self.columns}

    @property
    def size(self) -> int:
        return len(self._values["op"]) + len(self.pending)

    def add(self, line: str) -> None:
        cells = self._delimited(line) if self.separator else self._spaced(line)
        if len(cells) == len(self.columns) and cells[-1]:
            if len(self.pending) >= _MAX_PENDING_ROWS:
                self._convert()
            self.pending.append(tuple(cells))
        else:
            self.unreadable += 1

    def _spaced(self, line: str) -> list[str]:
        """Split a row outward from its two percentages, because op types and names can contain spaces."""
        left, _, rest = line.partition("%")
        cdf, _, right = rest.partition("%")
        cells = left.rsplit(None, self._share)
        if cells:
            before, tab, last = cells[0].rpartition("\t")
            # A spreadsheet split a type like (NHWC, F32) at its comma.
            while before and last.count(")") > last.count("("):
                before, _, part = before.rpartition("\t")
                last = f"{part},{last}"
            cells[0] = (last if tab else self.prefix.sub("", last, count=1)).strip()
        cells += [cdf, *right.rstrip().split(None, self._after - 1)]
        # A spreadsheet quoted a name that contains a tab.
        if "\t" in cells[-1] and cells[-1][0] == cells[-1][-1] == '"':
            cells[-1] = cells[-1][1:-1].strip()
        return cells

    def _delimited(self, line: str) -> list[str]:
        """Split a row at the separator. TFLite does not quote commas, so extra cells belong to the type or name."""
        assert self.separator
        line = self.prefix.sub("", line, count=1).replace(f'{self.separator} "', f'{self.separator}"')
        cells = next(csv.reader([line.strip(f" \t{self.separator}")[:100_000]], delimiter=self.separator), [])
        cells = cells[: max(len(self.columns), len(cells) - self.extra_columns)]
        share = next((index for index, cell in enumerate(cells) if cell.rstrip().endswith("%")), 0)
        start = max(0, share - min(self._share, self._cdf)) + 1
        end = start + len(self.columns) - 2
        cells = [",".join(cells[:start]), *cells[start:end], self.separator.join(cells[end:])]
        return [cell.strip().removesuffix("%") for cell in cells]

    def values(self) -> Columns:
        """Return the columns by name. A row with text in a numeric column is dropped, and counted as unreadable."""
        self._convert()
        return {column: values[:] for column, values in self._values.items()}

    def _convert(self) -> None:
        try:
            columns = self._columns_of(self.pending)
            if any(map(_exceeds, columns.get("share", ()), columns.get("cdf", ()))):
                raise ValueError("a row does not follow the header")
        except ValueError:
            rows = [  # A spreadsheet may have written decimal commas.
                tuple(cell.replace(",", ".") if index in self._numeric else cell for index, cell in enumerate(row))
                for row in self.pending
            ]
            readable = list(filter(self._is_readable, rows))
            self.unreadable += len(rows) - len(readable)
            columns = self._columns_of(readable)
        for column, values in columns.items():
            self._values[column].extend(values)
        self.pending = []

    def _is_readable(self, row: Row) -> bool:
        has_numbers = all(_NUMBER.fullmatch(row[index]) for index in self._numeric)
        return has_numbers and not _exceeds(float(row[self._share]), float(row[self._cdf]))

    def _columns_of(self, rows: list[Row]) -> Columns:
        return {
            column: cells if column in TEXT_COLUMNS else array("d", map(float, cells))
            for column, cells in zip(self.columns, zip(*rows, strict=True), strict=False)
        }


def _exceeds(share: float, running_total: float) -> bool:
    """Return whether a share exceeds the cumulative share, which happens only if the columns are mixed up."""
    return share > running_total + 0.01
