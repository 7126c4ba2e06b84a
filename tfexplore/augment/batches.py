"""Reads real batches from Python code, such as a keras.utils.PyDataset or a generator, which has no graph to follow."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

import numpy as np

from tfexplore.augment.pixel_encoding import PixelEncoding
from tfexplore.augment.trace import Step
from tfexplore.errors import TfExploreError
from tfexplore.graph.readers import is_live, is_live_dataset
from tfexplore.graph.tensors import Array
from tfexplore.samples import box_formats, keypoint_formats
from tfexplore.utils.formatting import format_list

_BATCHES, _MAX_IMAGES = 4, 24
_MIN_FLAT_KEYPOINTS = 3


def is_python_data(source: object) -> bool:
    """Return whether `source` is a PyDataset or a generator of batches."""
    is_indexed = hasattr(source, "__getitem__") and hasattr(source, "on_epoch_end")
    return isinstance(source, Iterator) or (is_live(source) and is_indexed)


class Batches:
    """The first few images of a source, each with the annotations that could be recognised by their shapes.

    Attributes:
        examples: Each image with its annotations. The title has its position and its label.
        notes: What was read, and which formats were assumed.
    """

    def __init__(self, source: Any) -> None:
        self.name, self.notes, self.examples = type(source).__name__, list[str](), list[Step]()
        elements = _first_elements(source)
        for number, arrays in enumerate(elements, 1):
            parts = enumerate(islice(_unbatched(arrays), _MAX_IMAGES // len(elements)), 1)
            self.examples += [self._example(f"Batch {number}, image {index}", *part) for index, part in parts]
        if not self.examples:
            raise TfExploreError(f"The {self.name} gave no images. It must give images, or images with their labels.")
        low, high = self.value_range
        black, white = (0, 1 if high <= 1 else 255) if 0 <= low <= high <= 255 else (low, max(high, low + 1))
        for example in self.examples:
            example.encoding = PixelEncoding(np.full(1, float(black)), np.full(1, float(white)))
        # Python code usually puts x before y.
        self._decode("boxes", sorted(box_formats.FORMATS, key=lambda each: each.order != "xyxy"))
        self._decode("keypoints", sorted(keypoint_formats.FORMATS[:4], key=lambda each: each.order != "xy"))
        if not hasattr(source, "__getitem__"):
            self.notes.append(f"Reading {len(elements)} batches has advanced the generator.")
        self.notes = list(dict.fromkeys(self.notes))

    @property
    def value_range(self) -> tuple[float, float]:
        finite = [np.nan_to_num(each.image, posinf=0, neginf=0) for each in self.examples]
        return min(float(each.min()) for each in finite), max(float(each.max()) for each in finite)

    def _example(self, title: str, image: Array, others: list[Array]) -> Step:
        example = Step(title, "", image)
        for values in others:
            squeezed = np.atleast_1d(values.squeeze())
            if values.shape[:2] == image.shape[:2] and squeezed.ndim == 2:
                example.masks = squeezed[None]
            elif squeezed.size == 1:
                example.title += f", label {squeezed.item():g}"
            elif squeezed.ndim == 1 and squeezed.min() >= 0 and np.isclose(squeezed.sum(), 1):
                example.title += f", label {squeezed.argmax()}"
            elif squeezed.shape[-1] == 4 and squeezed.ndim <= 2:
                example.boxes = squeezed.reshape(-1, 4)
            elif _could_be_keypoints(squeezed):
                example.keypoints = squeezed.reshape(-1, squeezed.shape[-1] if squeezed.ndim > 1 else 2)[:, :2]
            elif example.boxes is None or squeezed.ndim > 1:
                self.notes.append(f"An array of shape {values.shape} for each image is not shown.")
        return example

    def _decode(self, name: str, formats: list[Any]) -> None:
        """Convert the coordinates from the first format that fits all the examples. No experiment can confirm it."""
        rows = {each: getattr(each, name) for each in self.examples if getattr(each, name) is not None}
        rows = {each: values[(values > 0).any(axis=1)].astype(float) for each, values in rows.items()}
        fitting = [f for f in formats if all(f.is_plausible_for(v, each.size) for each, v in rows.items() if len(v))]
        for each, values in rows.items():
            setattr(each, name, fitting[0].read(values, each.size) if fitting else None)
        if rows and not fitting:
            self.notes.append(f"The {name} are not shown, because they do not fit the images in any known format.")
        elif rows:
            others = f" They could also be {format_list(list(map(str, fitting[1:])))}." if fitting[1:] else ""
            self.notes.append(f"The {name} are drawn as {fitting[0]}.{others}")


def _could_be_keypoints(values: Array) -> bool:
    if values.ndim > 1:
        return values.shape[-1] == 2 or (values.shape[-1] == 3 and values.ndim == 2)
    return values.dtype.kind == "f" and values.size % 2 == 0 and values.size >= 2 * _MIN_FLAT_KEYPOINTS


def _first_elements(source: Any) -> list[list[Array]]:
    try:
        if isinstance(source, Iterator) or is_live_dataset(source):
            elements = islice(source, _BATCHES)
        else:  # An endless PyDataset has no length.
            count = source.num_batches if hasattr(source, "num_batches") else len(source)
            elements = islice(map(source.__getitem__, range(count or _BATCHES)), _BATCHES)
        return [[np.array(each) for each in _leaves(element)] for element in elements]
    except Exception as error:  # The user's code may raise any exception.
        reason = " ".join(str(getattr(error, "message", error)).split())[:300]
        raise TfExploreError(
            f"The {type(source).__name__} could not be read: {reason}. Fix that error first."
        ) from None


def _leaves(element: Any) -> Iterator[Any]:
    is_list_of_inputs = isinstance(element, list) and any(np.ndim(each) == 4 for each in element)
    if isinstance(element, Mapping | tuple) or is_list_of_inputs:
        for each in element.values() if isinstance(element, Mapping) else element:
            yield from _leaves(each)
    elif not isinstance(element, list) or len(set(map(np.shape, element))) == 1:
        yield element.to_tensor() if hasattr(element, "to_tensor") else element


def _unbatched(arrays: list[Array]) -> Iterator[tuple[Array, list[Array]]]:
    numeric = [each for each in arrays if each.dtype.kind in "fiub" and each.size]
    images = [each for each in numeric if each.ndim in (3, 4) and each.shape[-1] <= 4 < min(each.shape[-3:-1])]
    if not images:
        return
    main = max(images, key=lambda each: (each.shape[-1] == 3, each.size))
    others = [each for each in numeric if each is not main]
    if main.ndim == 3:
        yield main, others
    else:
        yield from (
            (image, [each[i] for each in others if each.shape[:1] == main.shape[:1]]) for i, image in enumerate(main)
        )
