"""TFRecords of tf.train.Example, with the keys of the Object Detection API or of ImageNet."""

import io
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tfexplore import protos
from tfexplore.errors import TfExploreError
from tfexplore.file_kinds import is_image
from tfexplore.files import Source, read_source, read_start
from tfexplore.protos import records
from tfexplore.protos.messages import Example
from tfexplore.samples.masks import mask_pixels
from tfexplore.samples.sample import Sample
from tfexplore.samples.sequence import LazySample

_CORNERS = [f"image/object/bbox/{corner}" for corner in ("ymin", "xmin", "ymax", "xmax")]
_BOX_LABELS = ("image/object/class/label", "image/object/bbox/label", "image/object/class/text")
_MASKS = ("image/object/mask", "image/segmentation/class/encoded")


def entries(path: Path) -> Iterator[LazySample]:
    if records.begins_with_record(read_start(path)):
        with path.open("rb") as file:
            loads = [partial(_read, path.resolve(), *span) for span in records.spans(file)]
    else:  # gzipped, so records cannot be reached by their offsets
        data = read_source(path).data
        if not records.begins_with_record(data):
            raise TfExploreError(f"{path.name} is gzipped, but holds no TFRecords. Unpack it first.")
        loads = [partial(_parse, data[start : start + size], size) for start, size in records.spans(io.BytesIO(data))]
    yield from (LazySample(f"{path.name}[{index}]", load, is_named_inside=True) for index, load in enumerate(loads))


def _read(path: Path, offset: int, length: int) -> Sample:
    try:
        with path.open("rb") as file:
            file.seek(offset)
            return _parse(file.read(max(0, length)), length)
    except OSError as error:
        raise TfExploreError(f"Cannot read {path}: {error.strerror}. Every worker must see it at that path.") from None


def _parse(payload: bytes, length: int) -> Sample:
    example = protos.parse(Example, payload) if len(payload) == length else None
    if example is None:
        raise TfExploreError("The record is truncated, or is no tf.train.Example. Write or copy the file again.")
    features: dict[str, list[Any]] = {
        key: list(getattr(feature, kind).value)
        for key, feature in example.features.feature.items()
        if (kind := feature.WhichOneof("kind"))
    }
    blobs = [
        values[0]
        for key, values in sorted(features.items())
        if values and isinstance(values[0], bytes) and key not in _MASKS
    ]
    pictures = features.get("image/encoded") or [blob for blob in blobs if is_image(Source("", blob))]
    if not pictures:
        raise TfExploreError(f"The record has no image/encoded. Its keys are: {', '.join(sorted(features))}.")
    name = b"".join(features.get("image/filename", [])[:1]).decode(errors="replace") or None
    encoded_masks = next((features[key] for key in _MASKS if features.get(key)), [])
    masks = [mask_pixels(mask) for mask in encoded_masks if isinstance(mask, bytes)]
    boxes, labels = _boxes_and_labels(features)
    sample = Sample(Source(name or "the record's image", pictures[0]), boxes, labels, masks or None, name)
    sample.class_names.update(_class_names(features))
    return sample


def _class_names(features: dict[str, list[Any]]) -> Iterator[tuple[Any, str]]:
    for prefix in ("image/class", "image/object/class"):
        pairs = zip(features.get(f"{prefix}/label", ()), features.get(f"{prefix}/text", ()), strict=False)
        yield from ((label, text.decode(errors="replace")) for label, text in pairs if isinstance(text, bytes))


def _boxes_and_labels(features: dict[str, list[Any]]) -> tuple[Any, Any]:
    corners = [features.get(key, []) for key in _CORNERS]
    if len(set(map(len, corners))) > 1:
        raise TfExploreError("The record's xmin, ymin, xmax and ymax differ in length. Write it again.")
    count, whole = len(corners[0]), features.get("image/class/label") or features.get("label")
    if not count and (whole or _CORNERS[0] not in features):
        return None, whole[0] if whole else None
    labels = next(
        (features[key] for key in _BOX_LABELS if len(features.get(key, ())) == count), whole and whole[:1] * count
    )
    texts = labels and [label.decode(errors="replace") if isinstance(label, bytes) else label for label in labels]
    return np.transpose(corners), texts
