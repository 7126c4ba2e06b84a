"""The Sample class: an image with its boxes, labels, masks and keypoints."""

from copy import copy
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tfexplore.errors import TfExploreError
from tfexplore.files import read_source
from tfexplore.graph.tensors import Array
from tfexplore.samples.images import header_of, is_file, load_channels, load_masks, open_image
from tfexplore.utils.formatting import format_count, shape_text

_ROTATED_NOTE = (
    "An image was rotated upright according to its EXIF tag. TensorFlow's decoders ignore this tag, so training on "
    "the same file would use the unrotated image, and any boxes would be misaligned."
)
_NOT_ROTATED_NOTE = (
    "An image has an EXIF rotation tag, which TensorFlow's decoders ignore. The image is shown without the rotation, "
    "as it is used in training."
)
_ORDER = "(ymin, xmin, ymax, xmax)"
_MIN_PIXEL_VALUE = 1.5  # A value between 1 and this is more likely a box that extends past the edge.


@dataclass(frozen=True, eq=False, repr=False)
class Sample:
    """One example from a data set. The image is read only when it is needed.

    Args:
        image: A path, bytes, a PIL image or an array.
        boxes: Rows of (ymin, xmin, ymax, xmax) in 0..1, relative to the upright image.
        labels: One label for each box, or the class of the image if there are no boxes.
        masks: One map of class numbers, or a stack with one mask for each object.
        name: The name to show in viewers and messages. The default is the file name.
        keypoints: Rows of (y, x) in 0..1, object by object. A point that is not labelled is (NaN, NaN).
    """

    image: Any
    boxes: Any = None
    labels: Any = None
    masks: Any = None
    name: str | None = None
    keypoints: Any = None
    # For each keypoint of an object, the one that it becomes in a mirror image. It is empty if that is not known.
    flip_indices: tuple[int, ...] = field(default=(), init=False)
    encoded: bytes | None = field(default=None, init=False)  # the file's bytes once loaded, for the graph's decoder
    class_names: dict[Any, str] = field(default_factory=dict, init=False)  # by label, if the data set has names
    is_as_stored: bool = field(default=False, init=False)  # whether EXIF rotation is ignored, as in TensorFlow
    is_model_input: bool = field(default=False, init=False)  # whether `image` is already preprocessed
    remarks: tuple[str, ...] = field(default=(), init=False)  # notes from the data set's reader

    def __post_init__(self) -> None:
        boxes = None if self.boxes is None else _validate_boxes(self.boxes)
        labels = None if self.labels is None else np.asarray(self.labels)
        if boxes is not None and labels is not None:
            labels = np.atleast_1d(labels)
            if len(labels) != len(boxes):
                counts = f"{format_count(len(boxes), 'box', 'boxes')} but {format_count(len(labels), 'label')}"
                raise TfExploreError(f"The sample has {counts}. Provide one label for each box.")
        name = self.name or getattr(self.image, "name", None)
        if name is None and isinstance(self.image, str):
            name = self.image.replace("\\", "/").rpartition("/")[2]
        keypoints = None if self.keypoints is None else _validate_keypoints(self.keypoints)
        vars(self).update(boxes=boxes, labels=labels, name=name, keypoints=keypoints)

    def __repr__(self) -> str:
        boxes = "" if self.boxes is None else f": {format_count(len(self.boxes), 'box', 'boxes')}"
        return f"<Sample {self.name or 'without a name'}{boxes}>"

    @property
    def notes(self) -> list[str]:
        """Notes about how the sample was read, such as an EXIF rotation."""
        return [*self.remarks, *self._rotation_notes(self.image)]

    def altered(self, **fields: Any) -> "Sample":
        """Return a copy with new values for some `fields`, including fields that the constructor does not take."""
        vars(other := copy(self)).update(fields)
        other.__post_init__()
        return other

    def loaded(self) -> "Sample":
        """Return a copy whose image and masks are arrays."""
        file = read_source(self.image) if is_file(self.image) else None
        opened = open_image(file) if file else self.image
        image, rotation_notes = load_channels(opened, self.is_as_stored), self._rotation_notes(opened)
        masks = None if self.masks is None else load_masks(self.masks, image.shape[:2])
        encoded = file.data if file and (self.is_as_stored or not rotation_notes) else self.encoded
        return self.altered(image=image, masks=masks, encoded=encoded, remarks=(*self.remarks, *rotation_notes))

    def _rotation_notes(self, image: Any) -> list[str]:
        header = header_of(image)
        if header is None or header.orientation == 1:
            return []
        return [_NOT_ROTATED_NOTE if self.is_as_stored else _ROTATED_NOTE]


def _validate_boxes(values: Any) -> Array:
    try:
        boxes = np.array(values, np.float32)
    except (TypeError, ValueError):
        raise TfExploreError(f"The boxes are not rows of numbers. Pass rows of {_ORDER}.") from None
    if boxes.size and (boxes.ndim not in (1, 2) or boxes.shape[-1] != 4):
        raise TfExploreError(f"The boxes have shape {shape_text(boxes.shape)}. Pass rows of {_ORDER}.")
    boxes = boxes.reshape(-1, 4)
    is_in_pixels = (boxes > _MIN_PIXEL_VALUE).any(axis=1)
    problems = {
        "has a missing value. Fill in the value, or remove the box": ~np.isfinite(boxes).all(axis=1),
        "seems to be in pixels. Divide by the image's height and width to get values in 0..1": is_in_pixels,
        "lies outside the image. Clip its values to 0..1": ((boxes < -1e-6) | (boxes > 1 + 1e-6)).any(axis=1),
        f"is inverted: a minimum is above its maximum. Use {_ORDER}": (boxes[:, :2] > boxes[:, 2:]).any(axis=1),
    }
    for problem, rows in problems.items():
        if rows.any():
            row = int(rows.argmax())
            raise TfExploreError(f"Box {row}, ({', '.join(f'{value:g}' for value in boxes[row])}), {problem}.")
    return boxes.clip(0, 1)


def _validate_keypoints(values: Any) -> Array:
    try:
        points = np.array(values, np.float32)
    except (TypeError, ValueError):
        raise TfExploreError("The keypoints are not rows of numbers. Pass rows of (y, x).") from None
    if points.size and points.shape[-1:] != (2,):
        raise TfExploreError(f"The keypoints have shape {shape_text(points.shape)}. Pass rows of (y, x).")
    points = points.reshape(-1, 2)
    if (is_outside := (np.abs(points) > _MIN_PIXEL_VALUE).any(axis=1)).any():
        row = int(is_outside.argmax())
        raise TfExploreError(
            f"Keypoint {row}, ({points[row, 0]:g}, {points[row, 1]:g}), seems to be in pixels. Divide by the image's "
            "height and width to get values in 0..1."
        )
    return points
