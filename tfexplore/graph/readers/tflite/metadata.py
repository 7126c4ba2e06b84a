"""Reads TFLite metadata, and the description that Ultralytics appends to its exports.

TFLite metadata is a second flatbuffer inside the model. It refers to files in a ZIP archive at the end of the model.
"""

import io
import zipfile
from collections.abc import Iterator
from typing import Any

import numpy as np
import yaml
from flatbuffers import number_types
from flatbuffers.table import Table

from tfexplore.files import decode
from tfexplore.graph.metadata import Metadata, Normalization, ScoreCalibration, ScoreTransformation
from tfexplore.graph.readers.tflite.fields import items

# No maintained package has classes for this schema, so these are the positions of the few fields that we read.
_SUBGRAPHS, _INPUTS, _OUTPUTS, _PROCESS_UNITS, _FILES = 3, 2, 3, 4, 6
_UNIT_TYPE, _UNIT_OPTIONS, _FILE_NAME, _FILE_TYPE = 0, 1, 0, 2
_NORMALIZATION_UNIT, _CALIBRATION_UNIT = 1, 2
_LABEL_FILES, _CALIBRATION_FILES = (2, 3), (4,)

_ULTRALYTICS_FILES = ("metadata.json", "temp_meta.txt", "meta.txt")  # The names that its versions have used.
_MAX_FILE_BYTES = 2**24
_MAX_VECTOR_LENGTH = 1024


class _Table:
    """A flatbuffer table whose fields are read by position."""

    def __init__(self, data: bytes, pointer: int) -> None:
        self._table = Table(data, Table(data, 0).Indirect(pointer))

    def _offset(self, field: int) -> int:
        return int(self._table.Offset(4 + 2 * field))

    def number(self, field: int, number_type: Any = number_types.Uint8Flags) -> Any:
        return self._table.GetSlot(4 + 2 * field, 0, number_type)

    def text(self, field: int) -> str:
        return decode(self._table.String(self._table.Pos + offset)) if (offset := self._offset(field)) else ""

    def floats(self, field: int) -> tuple[float, ...]:
        offset = self._offset(field)
        return tuple(self._table.GetVectorAsNumpy(number_types.Float32Flags, offset).tolist()) if offset else ()

    def table(self, field: int) -> "_Table":
        return _Table(self._table.Bytes, self._table.Pos + self._offset(field))

    def tables(self, field: int) -> list["_Table"]:
        offset = self._offset(field)
        count = min(self._table.VectorLen(offset), _MAX_VECTOR_LENGTH) if offset else 0
        return [_Table(self._table.Bytes, self._table.Vector(offset) + 4 * index) for index in range(count)]


def read_metadata(model: Any, data: bytes) -> Metadata:
    """Return a model's metadata, given its root table and the whole file. Damaged metadata may raise anything."""
    archive = zipfile.ZipFile(io.BytesIO(data)) if zipfile.is_zipfile(io.BytesIO(data)) else None
    if archive and (found := _from_ultralytics(archive)):
        return found
    for entry in items(model, "Metadata"):
        if entry.Name() == b"TFLITE_METADATA":
            root = _Table(bytes(model.Buffers(entry.Buffer()).DataAsNumpy()), 0)
            for subgraph in root.tables(_SUBGRAPHS)[:1]:
                return _from_subgraph(subgraph, archive)
    return Metadata()


def _from_ultralytics(archive: zipfile.ZipFile) -> Metadata | None:
    for name in filter(archive.namelist().__contains__, _ULTRALYTICS_FILES):
        description = yaml.safe_load(_read_text(archive, name))  # This parses both JSON and a printed Python dict.
        if isinstance(description, dict) and {"names", "stride"} <= description.keys():
            names = description["names"]
            ordered = [names[key] for key in sorted(names, key=int)] if isinstance(names, dict) else names
            task = str(description.get("task", "detect"))
            return Metadata(Normalization((0.0,), (255.0,)), list(map(str, ordered)), task=task)
    return None


def _from_subgraph(subgraph: _Table, archive: zipfile.ZipFile | None) -> Metadata:
    normalization, calibration, outputs = None, None, subgraph.tables(_OUTPUTS)
    for options in _process_units(subgraph.tables(_INPUTS)[:1], _NORMALIZATION_UNIT):
        normalization = Normalization(mean=options.floats(0), std=options.floats(1))
        if not {len(normalization.mean), len(normalization.std)} <= {1, 3} or not all(normalization.std):
            raise ValueError(f"the normalisation {tuple(normalization)} is not valid")
    labels = next(_associated_files(outputs, _LABEL_FILES, archive), "")
    for options in _process_units(outputs, _CALIBRATION_UNIT):
        for text in _associated_files(outputs, _CALIBRATION_FILES, archive):
            parameters = np.array([_calibration_row(line) for line in text.splitlines()]).reshape(-1, 4)
            default_score = options.number(1, number_types.Float32Flags)
            calibration = ScoreCalibration(ScoreTransformation(options.number(0)), default_score, parameters)
    return Metadata(normalization, [line.strip() for line in labels.rstrip().splitlines()], calibration)


def _process_units(tensors: list[_Table], unit_type: int) -> Iterator[_Table]:
    units = (unit for tensor in tensors for unit in tensor.tables(_PROCESS_UNITS))
    return (unit.table(_UNIT_OPTIONS) for unit in units if unit.number(_UNIT_TYPE) == unit_type)


def _associated_files(tensors: list[_Table], types: tuple[int, ...], archive: zipfile.ZipFile | None) -> Iterator[str]:
    for file in (file for tensor in tensors for file in tensor.tables(_FILES)):
        if archive and file.number(_FILE_TYPE) in types:
            yield _read_text(archive, file.text(_FILE_NAME))


def _read_text(archive: zipfile.ZipFile, name: str) -> str:
    if archive.getinfo(name).file_size > _MAX_FILE_BYTES:
        raise ValueError(f"{name} is too large")
    return decode(archive.read(name))


def _calibration_row(line: str) -> list[float]:
    """Return the scale, slope, offset and minimum score on one line. The minimum or the whole row may be missing."""
    values = [float(value) for value in line.split(",")] if line.strip() else [np.nan] * 4
    return [*values, -np.inf] if len(values) == 3 else values
