"""What CSV, VOC and COCO share: boxes in pixels, on an image that is named and must be found."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tfexplore.errors import TfExploreError
from tfexplore.files import Source, decode
from tfexplore.samples.images import load_image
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

    def sample(self) -> Sample:
        path = self.image_path()
        size = self.size if all(self.size) or not self.boxes else load_image(path).shape[:2]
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
        return Sample(path, (boxes / limits).clip(0, 1), np.array(self.labels), name=self.image)

    def image_path(self) -> Path:
        """Beside the annotations or in one of the usual folders. The name may be a path on another machine."""
        here, written = self.file.resolve().parent, self.image.replace("\\", "/")
        split = re.sub(r"^instances_|_(labels|annotations)$", "", self.file.stem)
        folders = (
            [self.images]
            if self.images
            else [here / name for name in (*_USUAL_FOLDERS, split, f"../{split}", f"images/{split}")]
        )
        name = written.rpartition("/")[2]
        names = (written, name, f"{name}.jpg", f"{name}.png")
        candidates = [folder / each for folder in folders for each in names]
        return next((path for path in candidates if _is_file(path)), candidates[1])


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:
        return False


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
