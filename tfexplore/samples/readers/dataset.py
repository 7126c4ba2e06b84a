"""Reads a live tf.data Dataset of inputs, or of (input, label) pairs. The inputs are kept as they are."""

import hashlib
import os
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

import numpy as np

from tfexplore import limits
from tfexplore.errors import TfExploreError
from tfexplore.files import decode
from tfexplore.graph.tensors import Array, Shape
from tfexplore.samples.sample import Sample
from tfexplore.samples.sequence import Samples
from tfexplore.utils.formatting import format_count, format_list

_INFINITE, _UNKNOWN = -1, -2  # These are TensorFlow's special cardinalities.
_MAX_REPEATS = 200  # After this many consecutive inputs that were seen before, the data set is taken to be repeating.
_INPUT_KEYS, _LABEL_KEYS = ("image", "images"), ("label", "labels", "mask", "segmentation_mask", "segmentation_masks")


def read(dataset: Any, count: int | None = None) -> Samples:
    """Return the first `count` samples, or by default as many as the limits allow."""
    cardinality = int(dataset.cardinality())
    max_count = {_INFINITE: limits.ENDLESS_DATASET_SAMPLES, _UNKNOWN: limits.DATASET_SAMPLES}.get(cardinality)
    names = dict(enumerate(map(str, getattr(dataset, "class_names", ()))))
    samples: list[Sample] = []
    distinct: dict[bytes, Sample] = {}
    size = repeats = 0
    for value, label in islice(_elements(dataset), count):
        samples.append(_sample(value, label, f"element {len(samples)}").altered(class_names=names))
        size += value.nbytes
        if max_count:
            key = hashlib.blake2b(repr(value).encode() if value.dtype == object else value.tobytes()).digest()
            repeats = repeats + 1 if key in distinct else 0
            distinct.setdefault(key, samples[-1])
        if repeats == _MAX_REPEATS:
            return Samples.of(distinct.values(), [f"The Dataset repeats. It has {len(distinct):,} different inputs."])
        if len(distinct) == max_count or size > limits.DATASET_BYTES:
            kept = list(distinct.values()) if cardinality == _INFINITE else samples
            limit = "To read more, raise the limits on Datasets in tfexplore.limits."
            return Samples.of(
                kept, [f"Only the first {format_count(len(kept), 'input')} of the Dataset were read. {limit}"]
            )
    return Samples.of(samples)


def _elements(dataset: Any) -> Iterator[tuple[Array, Array | None]]:
    """Yield each input with its label, unbatched."""
    input_spec, _ = _input_and_label(dataset.element_spec)
    try:
        for value, label in map(_input_and_label, dataset):
            value, label = np.asarray(value), np.asarray(label) if hasattr(label, "numpy") else None
            if _is_batched(tuple(input_spec.shape) if input_spec.shape.rank is not None else value.shape, value, label):
                for row in range(len(value)):
                    yield value[row, ...], None if label is None else label[row, ...]
            else:
                yield value, label
    except TfExploreError:
        raise
    except Exception as error:  # TensorFlow's exceptions cannot be imported here, and generators raise anything.
        reason = str(getattr(error, "message", error)).strip()[:400]
        raise TfExploreError(f"The Dataset could not be read: {reason}. Fix that error, and try again.") from None


def _input_and_label(element: Any) -> tuple[Any, Any]:
    value, label = (*element, None)[:2] if isinstance(element, tuple) else (element, None)
    if isinstance(value, Mapping):
        label = next((value[key] for key in _LABEL_KEYS if key in value), None) if label is None else label
        keys = [key for key in _INPUT_KEYS if key in value] or list(value)
        if len(keys) > 1:
            raise TfExploreError(f"The Dataset has several inputs ({format_list(keys)}). Map it to (input, label).")
        value = value[keys[0]]
    if not hasattr(value, "shape"):
        raise TfExploreError("The Dataset has several inputs. Map it to (input, label).")
    return value, label


def _is_batched(declared: Shape, value: Array, label: Array | None) -> bool:
    if value.ndim in (0, 4):
        return value.ndim == 4
    has_dynamic_batch = declared[0] is None and None not in declared[1:]
    is_one_image = value.ndim == 3 and value.shape[2] <= 4
    has_label_per_row = label is not None and label.shape[:1] == value.shape[:1] and label.shape[:2] != value.shape[:2]
    return has_dynamic_batch or (has_label_per_row and value.ndim > 1 and not is_one_image)


def _sample(value: Array, label: Array | None, name: str) -> Sample:
    is_mask = label is not None and label.ndim >= 2 and label.shape[:2] == value.shape[:2]
    annotations = {"masks": label} if is_mask else {"labels": None if label is None else _class_of(label)}
    if value.dtype.kind in "OS" and not value.ndim:  # The element is the path or the content of an image file.
        content = value.item()
        return Sample(decode(content) if b"\0" not in content and os.path.isfile(content) else content, **annotations)
    return Sample(value, name=name, **annotations).altered(is_model_input=True)


def _class_of(label: Array) -> object:
    """Return a class number or name, or None for a label such as a regression target."""
    if label.dtype.kind in "OS":
        return decode(label.item()) if label.size == 1 else None
    if label.size == 1:
        return int(label.item()) if float(label.item()).is_integer() else None
    is_one_hot = label.ndim == 1 and label.min() >= 0 and np.isclose(label.sum(), 1)
    return int(label.argmax()) if is_one_hot else None
