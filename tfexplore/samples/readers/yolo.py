"""Reads YOLO labels: a text file for each image, where each line has a class and a centred box or a polygon."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import yaml

from tfexplore.errors import TfExploreError
from tfexplore.files import decode, files_directly_in, plain_name, read_source, read_start
from tfexplore.samples.sample import Sample
from tfexplore.samples.sequence import LazySample, Samples

_LINE = re.compile(r"\s*\d+(\.0*)?([ \t,]+-?[\d.]+(e-?\d+)?){4,}\s*$", re.IGNORECASE | re.MULTILINE)
_NAME_LISTS = ("classes.txt", "labels.txt", "_darknet.labels")
_MAX_OVERHANG = 0.01  # Exporters round the values, and let boxes extend slightly past the edge.


class Classes(NamedTuple):
    names: dict[Any, str]
    has_keypoints: bool


def label_files(images: Sequence[Path]) -> dict[Path, Path]:
    """Return the label file of each image that has one, or an empty dict if the files are not YOLO labels.

    A label file is beside its image, or under labels/ for an image under images/.
    """
    by_folder = {folder: _text_files(folder) for folder in {image.parent for image in images}}
    found = {image: file for image in images if (file := by_folder[image.parent].get(_stem(image)))}
    starts = (decode(read_start(file)).replace("\r", "\n") for file in found.values())
    return found if _LINE.match(next(filter(str.strip, starts), "")) else {}


def read(images: Sequence[Path], labels: dict[Path, Path], folder: Path) -> Samples:
    """Return a sample for each image. `labels` is the result of `label_files`."""
    classes = next(_find_classes(next(iter(labels.values())).parent), Classes({}, False))
    entries = []
    for image in images:
        name, file = image.relative_to(folder).as_posix(), labels.get(image)
        entries.append(LazySample(name, partial(_sample, classes, image.resolve(), file and file.resolve(), name)))
    return Samples(entries)


def _text_files(folder: Path) -> dict[str, Path]:
    files = files_directly_in(folder) + files_directly_in(_labels_folder(folder))
    return {_stem(file): file for file in files if plain_name(file).endswith(".txt")}


def _stem(path: Path) -> str:
    return Path(plain_name(path)).stem


def _labels_folder(folder: Path) -> Path:
    parts = list(folder.absolute().parts)
    places = [index for index, part in enumerate(parts) if part.lower() in ("images", "jpegimages")]
    if not places:
        return folder
    above = Path(*parts[: places[-1]])
    labels = next((each for each in above.iterdir() if each.name.lower() == "labels"), above)
    return Path(labels, *parts[places[-1] + 1 :])


def _find_classes(labels: Path) -> Iterator[Classes]:
    """Yield the lists of class names in the labels' folder and in its parents, the nearest first."""
    for file in (file for folder in (labels, *labels.absolute().parents[:3]) for file in files_directly_in(folder)):
        name = plain_name(file)
        if name in _NAME_LISTS or name.endswith(".names"):
            yield Classes(dict(enumerate(map(str.strip, read_source(file).text.strip().splitlines()))), False)
        elif name.endswith((".yaml", ".yml")):
            with suppress(yaml.YAMLError, TypeError, KeyError, RecursionError, TfExploreError):
                settings = yaml.safe_load(read_source(file).text)
                names = settings["names"]
                pairs = names.items() if isinstance(names, dict) else enumerate(names)
                yield Classes({label: str(name) for label, name in pairs}, "kpt_shape" in settings)


def _sample(classes: Classes, image: Path, file: Path | None, name: str) -> Sample:
    """Return the sample for an image. An image without a label file has no objects."""
    lines = read_source(file).text.splitlines() if file and read_start(file).strip() else []
    rows = [_parse_line(text, f"line {line} of {file}", classes) for line, text in enumerate(lines, 1) if text.strip()]
    labels, boxes = [label for label, _ in rows], [box for _, box in rows]
    return Sample(image, boxes, np.array(labels, int), name=name).altered(class_names=classes.names)


def _parse_line(line: str, where: str, classes: Classes) -> tuple[int, Any]:
    try:
        label, *numbers = map(float, line.replace(",", " ").split())
        is_polygon = len(numbers) >= 6 and not classes.has_keypoints
        corners = np.reshape(numbers if is_polygon else numbers[:4], (-1 if is_polygon else 2, 2))
    except ValueError:
        raise TfExploreError(f"In {where}, {line[:60]!r} must be a class followed by a box or a polygon.") from None
    if not is_polygon:
        corners = corners[0] + np.outer([-0.5, 0.5], corners[1])
    if not (label.is_integer() and 0 <= label < 2**31 and (np.abs(corners - 0.5) <= 0.5 + _MAX_OVERHANG).all()):
        raise TfExploreError(
            f"In {where}, {line[:60]!r} must be an integer class and a box in 0..1. If the box is in pixels, divide "
            "its values by the image's width and height."
        )
    return int(label), np.concatenate([corners.min(axis=0)[::-1], corners.max(axis=0)[::-1]]).clip(0, 1)
