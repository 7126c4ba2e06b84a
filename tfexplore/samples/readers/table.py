"""Reads a CSV of boxes with the columns filename, width, height, class, xmin, ymin, xmax and ymax."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from tfexplore.errors import TfExploreError
from tfexplore.files import Source, decode, read_source
from tfexplore.samples.readers.annotations import Annotation, decode_strictly, parse_coordinate
from tfexplore.samples.sample import Sample
from tfexplore.samples.sequence import LazySample, Samples

_CORNERS = ("ymin", "xmin", "ymax", "xmax")
_SYNONYMS = {"image": "filename", "file": "filename", "imagename": "filename", "label": "class", "classname": "class"}
_HEADER = re.compile(r"^.*x[ _-]?min\W*?(?P<separator>[,;\t|]).*$|^.*(?P<before>[,;\t|])\W*x[ _-]?min.*$", re.I | re.M)

Row = tuple[int, dict[str, str]]  # the line number, and the cells by column


def recognises(start: bytes) -> bool:
    return b"\0\0" not in start and bool(_HEADER.search(decode(start)))


def read(file: Path, images: Path | None) -> Samples:
    by_image: dict[str, list[Row]] = defaultdict(list)
    for line, row in _rows(read_source(file)):
        if not row["filename"]:
            raise TfExploreError(f"Line {line} of {file.name} has no filename. Add one, or delete the line.")
        by_image[row["filename"]].append((line, row))
    return Samples([LazySample(name, partial(_sample, file, name, images, rows)) for name, rows in by_image.items()])


def _rows(source: Source) -> Iterator[Row]:
    text = re.sub(r"\r\n?", "\n", decode_strictly(source))
    if (header := _HEADER.search(text[:20_000])) is None:
        raise TfExploreError(
            f"{source.name} is not in a data set format that tfexplore can read. A CSV needs the header "
            "filename,width,height,class,xmin,ymin,xmax,ymax."
        )
    lines_above = text.count("\n", 0, header.start())
    separator = header["separator"] or header["before"]
    reader = csv.reader(io.StringIO(text[header.start() :]), delimiter=separator, skipinitialspace=separator != "\t")
    try:
        columns = _columns(next(reader), source.name)
        for cells in reader:
            line, cells = lines_above + reader.line_num, [cell.strip() for cell in cells]
            if any(cells[len(columns) :]):
                raise TfExploreError(
                    f"Line {line} of {source.name} has more cells than the header. Quote any text with a separator."
                )
            row = defaultdict(str, zip(columns, cells, strict=False))
            is_comment = sum(map(bool, cells)) == 1 and not re.search(r"\.\w{3,4}$", row["filename"])
            is_total = row["filename"].lower().rstrip("s:") in ("total", "sum", "mean", "average")
            is_blank = not any(cell.strip("-:") for cell in cells)  # or a rule, as in a Markdown table
            is_header = _column_name(row["xmin"]) == "xmin"
            if not (is_comment or is_total or is_blank or is_header):
                yield line, row
    except csv.Error as error:
        raise TfExploreError(
            f"Line {lines_above + reader.line_num} of {source.name} is not valid CSV: {error}. Correct the line."
        ) from None


def _column_name(title: str) -> str:
    letters = re.sub(r"[\W_]", "", title).lower()
    return _SYNONYMS.get(letters, letters)


def _columns(header: list[str], name: str) -> list[str]:
    columns = list(map(_column_name, header))
    for column in ("filename", *_CORNERS):
        if (count := columns.count(column)) != 1:
            raise TfExploreError(f"The header of {name} has {count} {column} columns, but must have one.")
    return columns


def _sample(file: Path, name: str, images: Path | None, rows: list[Row]) -> Sample:
    def numbers(line: int, row: dict[str, str], columns: tuple[str, ...], empty: str = "") -> list[float]:
        return [parse_coordinate(row[column] or empty, f"line {line} of {file.name}, {column}") for column in columns]

    box_rows = [(line, row) for line, row in rows if any(row[corner] for corner in _CORNERS)]
    labels: list[Any] = [row["class"] for _, row in box_rows]
    if all(re.fullmatch(r"\d{1,9}", label) for label in labels):
        labels = list(map(int, labels))
    height, width = numbers(*rows[0], ("height", "width"), empty="0")
    boxes = [numbers(line, row, _CORNERS) for line, row in box_rows]
    return Annotation(file, name, images, (height, width), boxes, labels).sample()
