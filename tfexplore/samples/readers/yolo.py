"""YOLO's labels: a text file for each image, with a class and a centred box, or a polygon, on each line."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import yaml

from tfexplore.errors import TfExploreError
from tfexplore.files import decode, files_beside, plain_name, read_source, read_start
from tfexplore.samples.sample import Sample
from tfexplore.samples.sequence import LazySample, Samples

_LINE = re.compile(r"\s*\d+(\.0*)?([ \t,]+-?[\d.]+(e-?\d+)?){4,}\s*$", re.IGNORECASE | re.MULTILINE)
_NAME_LISTS = ("classes.txt", "labels.txt", "_darknet.labels")
_SLACK = 0.01  # exporters round, and let boxes slip past the edge


class Classes(NamedTuple):
    names: dict[Any, str]
    has_keypoints: bool


def label_files(images: Sequence[Path]) -> dict[Path, Path]:
    """Of the images that have one: beside it, or under labels/ for images/. Empty if the files are not YOLO's."""
    texts = {
        folder: {
            _stem(file): file
            for place in (folder, _labels_folder(folder))
            for file in files_beside(place)
            if plain_name(file).endswith(".txt")
        }
        for folder in {image.parent for image in images}
    }
    found = {image: file for image in images if (file := texts[image.parent].get(_stem(image)))}
    starts = (decode(read_start(file)).replace("\r", "\n") for file in found.values())
    return found if _LINE.match(next(filter(str.strip, starts), "")) else {}


def read(images: Sequence[Path], labels: dict[Path, Path], folder: Path) -> Samples:
    """`labels` are as `label_files` gives them."""
    classes = next(_classes(next(iter(labels.values())).parent), Classes({}, False))
    entries = []
    for image in images:
        name, file = image.relative_to(folder).as_posix(), labels.get(image)
        entries.append(LazySample(name, partial(_sample, classes, image.resolve(), file and file.resolve(), name)))
    return Samples(entries)


def _stem(path: Path) -> str:
    return Path(plain_name(path)).stem


def _labels_folder(folder: Path) -> Path:
    parts = list(folder.absolute().parts)
    places = [index for index, part in enumerate(parts) if part.lower() in ("images", "jpegimages")]
    if not places:
        return folder
    above = Path(*parts[: places[-1]])
    return Path(
        next((each for each in above.iterdir() if each.name.lower() == "labels"), above), *parts[places[-1] + 1 :]
    )


def _classes(labels: Path) -> Iterator[Classes]:
    for file in (file for folder in (labels, *labels.absolute().parents[:3]) for file in files_beside(folder)):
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
    """An image without a label file is background."""
    lines = read_source(file).text.splitlines() if file and read_start(file).strip() else []
    rows = [_row(line, f"line {number} of {file}", classes) for number, line in enumerate(lines, 1) if line.strip()]
    labels, boxes = [label for label, _ in rows], [box for _, box in rows]
    return Sample(image, boxes, np.array(labels, int), name=name).altered(class_names=classes.names)


def _row(line: str, where: str, classes: Classes) -> tuple[int, Any]:
    try:
        label, *numbers = map(float, line.replace(",", " ").split())
        is_polygon = len(numbers) >= 6 and not classes.has_keypoints
        corners = np.reshape(numbers if is_polygon else numbers[:4], (-1 if is_polygon else 2, 2))
    except ValueError:
        raise TfExploreError(f"In {where}, {line[:60]!r} is not a class and a box or a polygon. Correct it.") from None
    if not is_polygon:
        corners = corners[0] + np.outer([-0.5, 0.5], corners[1])
    if not (label.is_integer() and 0 <= label < 2**31 and (np.abs(corners - 0.5) <= 0.5 + _SLACK).all()):
        raise TfExploreError(
            f"In {where}, {line[:60]!r} is not a whole class number with a box in 0..1. Divide pixels by the "
            "image's width and height."
        )
    return int(label), np.concatenate([corners.min(axis=0)[::-1], corners.max(axis=0)[::-1]]).clip(0, 1)
