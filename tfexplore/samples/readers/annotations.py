"""What CSV, VOC and COCO share: boxes in pixels, on an image that is named and must be found."""

import os
import re
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tfexplore.errors import TfExploreError
from tfexplore.files import Source, decode
from tfexplore.graph.tensors import Array
from tfexplore.samples.images import Header, header_of, load_image
from tfexplore.samples.sample import Sample

_USUAL_FOLDERS = (".", "images", "JPEGImages", "../JPEGImages", "../images", "..")
_OVERHANG = 2  # pixels; labelling tools count from 1, and let boxes slip past the edge


class Annotation(NamedTuple):
    file: Path
    image: str
    images: Path | None
    size: tuple[float, float]  # height and width; 0 if not given
    boxes: list[list[float]]  # ymin, xmin, ymax, xmax
    labels: list[Any]
    masks: Callable[[tuple[int, int]], Array] | None = None  # for an image of a given size

    def sample(self) -> Sample:
        path = self.image_path()
        header = header_of(path)
        if header is None and self.boxes and not all(self.size):
            load_image(path)  # which says why it cannot be read
        size = self.size if all(self.size) or header is None else header.upright_size
        boxes, limits = np.array(self.boxes, float).reshape(-1, 4), np.array(size * 2, float)
        if boxes.size and boxes.max() <= 1 < limits.min() and (boxes % 1).any():
            raise TfExploreError(
                f"{self.file.name} has boxes in 0..1, where its format has pixels. Multiply them by the image's size."
            )
        if (outside := ((boxes < -_OVERHANG) | (boxes > limits + _OVERHANG)).any(axis=1)).any():
            top, left, bottom, right = boxes[outside.argmax()]
            raise TfExploreError(
                f"The box x {left:g}..{right:g}, y {top:g}..{bottom:g} in {self.file.name} lies outside its image, "
                f"{size[1]:g} wide and {size[0]:g} high. Check that width and height are not swapped."
            )
        sample = Sample(path, (boxes / limits).clip(0, 1), np.array(self.labels), name=self.image)
        return self._held_against(header, sample) if header else sample

    def _held_against(self, header: Header, sample: Sample) -> Sample:
        """The size that the annotation gives tells whether its boxes are on the photograph as stored, or upright."""
        is_upright = self.size == header.upright_size != header.size
        is_as_stored = all(self.size) and _are_alike(self.size, header.size) and not is_upright
        actual = header.size if is_as_stored else header.upright_size
        remarks = []
        if all(self.size) and self.size != actual:
            if not _are_alike(self.size, actual):
                raise TfExploreError(
                    f"{self.file.name} says that the image is {self.size[1]:g} wide and {self.size[0]:g} high, but "
                    f"{sample.image} is {actual[1]} by {actual[0]}. Correct the size, or name the right folder with "
                    "images=."
                )
            remarks.append(
                f"An image is not of the size that {self.file.name} gives, so its boxes were scaled with it."
            )
        masks = self.masks(actual) if self.masks else None
        return sample.altered(is_as_stored=is_as_stored, masks=masks, remarks=tuple(remarks))

    def image_path(self) -> Path:
        """Beside the annotations or in one of the usual folders. Of several, the first that has the given size."""
        here, written = self.file.resolve().parent, self.image.replace("\\", "/")
        split = re.sub(r"(?i)^(instances|person_keypoints)_|(_labels|_annotations)?\.\w+(\.gz)?$", "", self.file.name)
        places = (*_USUAL_FOLDERS, split, f"../{split}", f"images/{split}", f"../images/{split}")
        folders = [self.images] if self.images else [_in_any_case(here, place) for place in places]
        name = written.rpartition("/")[2]
        candidates = [folder / each for folder in folders for each in (written, name, f"{name}.jpg", f"{name}.png")]
        found = list(dict.fromkeys(filter(os.path.isfile, candidates)))
        found = found or [
            path for path in (_in_any_case(each.parent, each.name) for each in candidates) if os.path.isfile(path)
        ]
        fitting = (
            path
            for path in found
            if found[1:] and (header := header_of(path)) and self.size in (header.size, header.upright_size)
        )
        return next(fitting, found[0] if found else candidates[1])


def _are_alike(size: tuple[float, float], other: tuple[int, int]) -> bool:
    """The same proportions, to within the rounding of a resize."""
    return abs(size[0] * other[1] - size[1] * other[0]) <= max(*size, *other)


def _in_any_case(folder: Path, relative: str) -> Path:
    """Annotations made on Windows or macOS may spell a name in another case than the disk has."""
    for part in Path(relative).parts:
        folder /= part if os.path.exists(folder / part) else _spellings(folder).get(part.lower(), part)
    return folder


def _spellings(folder: Path) -> dict[str, str]:
    try:
        return _listing(folder, folder.stat().st_mtime_ns)
    except (OSError, ValueError):
        return {}


@lru_cache(maxsize=32)
def _listing(folder: Path, version: int) -> dict[str, str]:
    return {path.name.lower(): path.name for path in folder.iterdir()}


def strict_text(source: Source) -> str:
    """A wrongly decoded name would point at the wrong image."""
    try:
        return decode(source.data, "strict")
    except UnicodeDecodeError as error:
        line = source.data.count(b"\n", 0, error.start) + 1
        raise TfExploreError(f"{source.name} is not UTF-8 text at line {line}. Save it as UTF-8.") from None


def coordinate(value: object, where: str) -> float:
    text = str(value).strip()
    if re.fullmatch(r"-?\d{1,3},\d{3}", text):
        raise TfExploreError(f"In {where}, {text!r} could be thousands or a fraction. Write it without the comma.")
    if not re.fullmatch(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d{1,2})?", text):
        raise TfExploreError(f"In {where}, {text[:40]!r} is not a number of pixels. Correct it.")
    return float(text.replace(",", "."))
