"""Code shared by the CSV, VOC and COCO readers, whose files hold boxes in pixels and the name of each image."""

import os
import re
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tfexplore.errors import Argument, TfExploreError
from tfexplore.files import Source, decode
from tfexplore.graph.tensors import Array
from tfexplore.samples.images import Header, header_of, load_image
from tfexplore.samples.sample import Sample

_USUAL_FOLDERS = (".", "images", "JPEGImages", "../JPEGImages", "../images", "..")
_MAX_OVERHANG_PIXELS = 2  # Some labelling tools count from 1, or let boxes extend past the edge.


class Annotation(NamedTuple):
    """The boxes and labels of one image, as an annotation file states them."""

    file: Path
    image: str
    images: Path | None
    size: tuple[float, float]  # height and width, or 0 if the file does not state them
    boxes: list[list[float]]  # ymin, xmin, ymax, xmax
    labels: list[Any]
    masks: Callable[[tuple[int, int]], Array] | None = None  # makes the masks for an image size
    keypoints: Array | None = None  # rows of (y, x)
    flip_indices: tuple[int, ...] = ()

    def sample(self) -> Sample:
        path = self.image_path()
        header = header_of(path)
        if header is None and self.boxes and not all(self.size):
            load_image(path)  # This raises an error that says why the image cannot be read.
        size = self.size if all(self.size) or header is None else header.upright_size
        boxes, limits = np.array(self.boxes, float).reshape(-1, 4), np.array(size * 2, float)
        if boxes.size and boxes.max() <= 1 < limits.min() and (boxes % 1).any():
            raise TfExploreError(
                f"{self.file.name} has boxes in 0..1, but its format uses pixels. Multiply them by the image size."
            )
        outside = ((boxes < -_MAX_OVERHANG_PIXELS) | (boxes > limits + _MAX_OVERHANG_PIXELS)).any(axis=1)
        if outside.any():
            top, left, bottom, right = boxes[outside.argmax()]
            raise TfExploreError(
                f"The box x {left:g}..{right:g}, y {top:g}..{bottom:g} in {self.file.name} lies outside its image, "
                f"which is {size[1]:g} wide and {size[0]:g} high. Check that width and height are not swapped."
            )
        sample = Sample(path, (boxes / limits).clip(0, 1), np.array(self.labels), name=self.image)
        if self.keypoints is not None:
            sample = sample.altered(keypoints=self.keypoints / limits[:2], flip_indices=self.flip_indices)
        return self._fit_to_image(header, sample) if header else sample

    def _fit_to_image(self, header: Header, sample: Sample) -> Sample:
        """Compare the stated size with the image, and return the sample with its masks and notes.

        The stated size also shows whether the boxes were drawn before or after the EXIF rotation was applied.
        """
        has_size = all(self.size)
        is_upright = self.size == header.upright_size != header.size
        is_as_stored = has_size and _same_aspect_ratio(self.size, header.size) and not is_upright
        actual = header.size if is_as_stored else header.upright_size
        remarks = []
        if has_size and self.size != actual:
            if not _same_aspect_ratio(self.size, actual):
                raise TfExploreError(
                    f"{self.file.name} says that the image is {self.size[1]:g} wide and {self.size[0]:g} high, but "
                    f"{sample.image} is {actual[1]} by {actual[0]}. Correct the size, or set the image folder with ",
                    Argument("images"),
                    ".",
                )
            remarks.append(f"An image has a different size than {self.file.name} states. Its boxes were scaled to fit.")
        masks = self.masks(actual) if self.masks else None
        return sample.altered(is_as_stored=is_as_stored, masks=masks, remarks=tuple(remarks))

    def image_path(self) -> Path:
        """Find the image in the usual folders. If there are several, prefer the first that has the stated size."""
        parent, relative = self.file.resolve().parent, self.image.replace("\\", "/")
        split = re.sub(r"(?i)^(instances|person_keypoints)_|(_labels|_annotations)?\.\w+(\.gz)?$", "", self.file.name)
        places = (*_USUAL_FOLDERS, split, f"../{split}", f"images/{split}", f"../images/{split}")
        folders = [self.images] if self.images else [_join_ignoring_case(parent, place) for place in places]
        name = relative.rpartition("/")[2]
        candidates = [folder / each for folder in folders for each in (relative, name, f"{name}.jpg", f"{name}.png")]
        found = list(dict.fromkeys(filter(os.path.isfile, candidates)))
        if not found:
            found = list(filter(os.path.isfile, (_join_ignoring_case(each.parent, each.name) for each in candidates)))
        if len(found) > 1:
            return next(filter(self._has_stated_size, found), found[0])
        return found[0] if found else candidates[1]

    def _has_stated_size(self, image: Path) -> bool:
        header = header_of(image)
        return header is not None and self.size in (header.size, header.upright_size)


def _same_aspect_ratio(size: tuple[float, float], other: tuple[int, int]) -> bool:
    """Return whether two sizes have the same aspect ratio, allowing for the rounding in a resize."""
    return abs(size[0] * other[1] - size[1] * other[0]) <= max(*size, *other)


def _join_ignoring_case(folder: Path, relative: str) -> Path:
    """Join two paths. Annotations made on Windows or macOS may use a different letter case than the file system."""
    for part in Path(relative).parts:
        folder /= part if os.path.exists(folder / part) else _names_by_lower_case(folder).get(part.lower(), part)
    return folder


def _names_by_lower_case(folder: Path) -> dict[str, str]:
    try:
        return _cached_listing(folder, folder.stat().st_mtime_ns)
    except (OSError, ValueError):
        return {}


@lru_cache(maxsize=32)
def _cached_listing(folder: Path, modified_ns: int) -> dict[str, str]:
    return {path.name.lower(): path.name for path in folder.iterdir()}


def decode_strictly(source: Source) -> str:
    """Return the text, or raise an error if it is invalid. A wrongly decoded name could refer to the wrong image."""
    try:
        return decode(source.data, "strict")
    except UnicodeDecodeError as error:
        line = source.data.count(b"\n", 0, error.start) + 1
        raise TfExploreError(f"{source.name} is not UTF-8 text at line {line}. Save it as UTF-8.") from None


def parse_coordinate(value: object, where: str) -> float:
    text = str(value).strip()
    if re.fullmatch(r"-?\d{1,3},\d{3}", text):
        raise TfExploreError(
            f"In {where}, the comma in {text!r} could mark thousands or decimals. Remove it, or use a point."
        )
    if not re.fullmatch(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d{1,2})?", text):
        raise TfExploreError(f"In {where}, {text[:40]!r} is not a number of pixels. Correct the value.")
    return float(text.replace(",", "."))
