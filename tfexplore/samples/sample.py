"""One example: an image, with its boxes, labels and masks."""

from copy import copy
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tfexplore.errors import TfExploreError
from tfexplore.files import read_source
from tfexplore.graph.tensors import Array
from tfexplore.samples.images import header_of, is_file, load_channels, open_image
from tfexplore.samples.masks import load_masks
from tfexplore.utils.formatting import counted, shape_text

_TURNED = (
    "A photograph was turned upright, as its EXIF tag says. TensorFlow's decoders ignore that tag, so training on the "
    "file itself sees it as it is stored, and any boxes then miss their objects."
)
_NOT_TURNED = (
    "A photograph carries an EXIF rotation, which TensorFlow's decoders ignore. It is shown as it is stored, as "
    "training sees it."
)
_ORDER = "(ymin, xmin, ymax, xmax)"


@dataclass(frozen=True, eq=False, repr=False)
class Sample:
    """One example, whose image is read when it is needed.

    Args:
        image: A path, bytes, a PIL image or an array.
        boxes: Rows of (ymin, xmin, ymax, xmax) in 0..1 of the upright image.
        labels: One for each box; or, without boxes, the image's class.
        masks: One map of class numbers, or a stack of one mask for each object.
        name: What viewers and messages call it; by default the file's name.
    """

    image: Any
    boxes: Any = None
    labels: Any = None
    masks: Any = None
    name: str | None = None
    encoded: bytes | None = field(default=None, init=False)  # of a loaded sample: its file, for the graph's decoder
    class_names: dict[Any, str] = field(default_factory=dict, init=False)  # by label, where the data has both
    is_as_stored: bool = field(default=False, init=False)  # whether to ignore EXIF's rotation, as TensorFlow does
    remarks: tuple[str, ...] = field(default=(), init=False)

    def __post_init__(self) -> None:
        boxes = None if self.boxes is None else _checked_boxes(self.boxes)
        labels = None if self.labels is None else np.asarray(self.labels)
        if boxes is not None and labels is not None:
            labels = labels.reshape(-1) if labels.ndim == 0 else labels
            if len(labels) != len(boxes):
                counts = f"{counted(len(boxes), 'box', 'boxes')} but {counted(len(labels), 'label')}"
                raise TfExploreError(f"The sample has {counts}. Give one label for each box.")
        name = self.name or getattr(self.image, "name", None)
        if name is None and isinstance(self.image, str):
            name = self.image.replace("\\", "/").rpartition("/")[2]
        vars(self).update(boxes=boxes, labels=labels, name=name)

    def __repr__(self) -> str:
        boxes = "" if self.boxes is None else f": {counted(len(self.boxes), 'box', 'boxes')}"
        return f"<Sample {self.name or 'without a name'}{boxes}>"

    @property
    def notes(self) -> list[str]:
        """Caveats on how it is read."""
        return [*self.remarks, *self._on_rotation(_has_rotation(self.image))]

    def altered(self, **fields: Any) -> "Sample":
        """A copy with other values for some `fields`, which may be those that the constructor does not take."""
        vars(other := copy(self)).update(fields)
        other.__post_init__()
        return other

    def loaded(self) -> "Sample":
        """The sample with its image and masks as arrays."""
        file = read_source(self.image) if is_file(self.image) else None
        opened = open_image(file) if file else self.image
        image, has_rotation = load_channels(opened, self.is_as_stored), _has_rotation(opened)
        masks = None if self.masks is None else load_masks(self.masks, image.shape[:2])
        encoded = file.data if file and (self.is_as_stored or not has_rotation) else self.encoded
        remarks = (*self.remarks, *self._on_rotation(has_rotation))
        return self.altered(image=image, masks=masks, encoded=encoded, remarks=remarks)

    def _on_rotation(self, has_rotation: bool) -> list[str]:
        if not has_rotation:
            return []
        return [_NOT_TURNED if self.is_as_stored else _TURNED]


def _has_rotation(image: Any) -> bool:
    header = header_of(image)
    return header is not None and header.orientation != 1


def _checked_boxes(given: Any) -> Array:
    try:
        boxes = np.array(given, np.float32)
    except (TypeError, ValueError):
        raise TfExploreError(f"The boxes are not rows of numbers. Give rows of {_ORDER}.") from None
    if boxes.size and (boxes.ndim not in (1, 2) or boxes.shape[-1] != 4):
        raise TfExploreError(f"The boxes have shape {shape_text(boxes.shape)}. Give rows of {_ORDER}.")
    boxes = boxes.reshape(-1, 4)
    faults = {
        "has a missing value. Fill it in, or leave the box out": ~np.isfinite(boxes).all(axis=1),
        "seems to be in pixels. Divide by the image's height and width, to get 0..1": (boxes > 1.5).any(axis=1),
        "lies outside the image. Clip it to 0..1": ((boxes < -1e-6) | (boxes > 1 + 1e-6)).any(axis=1),
        f"is inverted: a minimum is above its maximum. Give {_ORDER}": (boxes[:, :2] > boxes[:, 2:]).any(axis=1),
    }
    for fault, rows in faults.items():
        if rows.any():
            row = int(rows.argmax())
            raise TfExploreError(f"Box {row}, ({', '.join(f'{value:g}' for value in boxes[row])}), {fault}.")
    return boxes.clip(0, 1)
