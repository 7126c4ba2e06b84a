"""Reads a tf.train.Example that has the keys of the Object Detection API, the ImageNet converter or TFDS."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import filterfalse
from pathlib import Path
from typing import Any

import numpy as np

from tfexplore.errors import TfExploreError
from tfexplore.file_kinds import is_image
from tfexplore.files import Source, decode, read_source
from tfexplore.protos.messages import Example
from tfexplore.samples.images import header_of, mask_pixels
from tfexplore.samples.sample import Sample

_CORNERS = [f"image/object/bbox/{corner}" for corner in ("ymin", "xmin", "ymax", "xmax")]
_BOX_LABELS = ("image/object/class/label", "image/object/bbox/label", "image/object/class/text")
_MASK_KEY = re.compile(r"mask|segment|annotation|label|trimap", re.IGNORECASE)
_NAME_KEY = re.compile(r"(image/)?file_?name")

Features = dict[str, list[Any]]


def sample_of(example: Example, folder: Path) -> Sample:
    features: Features = {
        key: list(getattr(feature, kind).value)
        for key, feature in sorted(example.features.feature.items())
        if (kind := feature.WhichOneof("kind"))
    }
    texts = {key: values for key, values in features.items() if values and isinstance(values[0], bytes)}
    image_keys = [key for key, values in texts.items() if key == "image/encoded" or is_image(values[0])]
    candidates = list(filterfalse(_MASK_KEY.search, image_keys))
    if not candidates:
        raise TfExploreError(f"The record has no encoded image. Its keys are: {', '.join(features)}.")
    image_key = next((key for key in candidates if key in ("image/encoded", "image")), candidates[0])
    name = next((decode(values[0]) for key, values in texts.items() if _NAME_KEY.fullmatch(key)), None) or None
    image = Source(name or "the record's image", texts[image_key][0])
    mask_key = next((key for key in image_keys if _MASK_KEY.search(key) and _size(texts[key][0]) == _size(image)), "")
    masks = [mask_pixels(mask) for mask in texts.get(mask_key, ())]
    ignored = ", ".join(key for key in image_keys if key not in (image_key, mask_key))
    remarks = [f"The image is read from the feature {image_key}. Ignored: {ignored}."] if ignored else []
    boxes, labels = _boxes_from_rows(features) or _boxes_from_columns(features)
    is_crowd = next((values for key, values in features.items() if key.endswith("is_crowd")), [])
    if boxes is not None and len(is_crowd) == len(boxes) and any(is_crowd):
        kept = np.flatnonzero(np.equal(is_crowd, 0))
        masks = [masks[index] for index in kept] if len(masks) == len(boxes) else masks
        boxes, labels = boxes[kept], labels and np.array(labels)[kept]
        remarks.append("Crowd regions are skipped, as in training.")
    return Sample(image, boxes, labels, masks[0] if len(masks) == 1 else masks or None, name).altered(
        is_as_stored=True,
        class_names=dict(_class_names(features, folder)),
        remarks=tuple(remarks),
    )


def _size(image: bytes | Source) -> tuple[int, int] | None:
    header = header_of(image)
    return header.size if header else None


def _boxes_from_rows(features: Features) -> tuple[Any, Any] | None:
    """Return the boxes and labels from a single list such as objects/bbox, as TFDS stores them."""
    key = next((key for key in features if key.rpartition("/")[2] == "bbox"), None)
    if key is None:
        return None
    if len(features[key]) % 4:
        raise TfExploreError(f"The record's {key} must have four numbers for each box. Write the file again.")
    boxes, sequence = np.reshape(features[key], (-1, 4)), key.removesuffix("bbox")
    labels = features.get(f"{sequence}label", [])
    return boxes, _decode_labels(labels) if len(labels) == len(boxes) else None


def _boxes_from_columns(features: Features) -> tuple[Any, Any]:
    """Return the boxes and labels from one list per coordinate, as the Object Detection API stores them."""
    corners = [features.get(key, []) for key in _CORNERS]
    if len(set(map(len, corners))) > 1:
        raise TfExploreError("The record's xmin, ymin, xmax and ymax differ in length. Write the file again.")
    count = len(corners[0])
    image_labels = features.get("image/class/label") or features.get("label")
    if image_labels and isinstance(image_labels[0], bytes) and is_image(image_labels[0]):
        image_labels = None  # In segmentation data sets, the label is a mask.
    if not count and (image_labels or _CORNERS[0] not in features):
        return None, _decode_labels(image_labels)[0] if image_labels else None
    repeated = image_labels and image_labels[:1] * count
    labels = next((features[key] for key in _BOX_LABELS if len(features.get(key, ())) == count), repeated)
    return np.transpose(corners), labels and _decode_labels(labels)


def _decode_labels(labels: list[Any]) -> list[Any]:
    return [decode(label) if isinstance(label, bytes) else label for label in labels]


def _class_names(features: Features, folder: Path) -> Iterator[tuple[Any, str]]:
    """Yield (label, name) pairs from the record, and from the label files that TFDS writes beside its records."""
    for key in (key for key in features if key.endswith("label")):
        texts = _decode_labels(features.get(f"{key.removesuffix('label')}text", []))
        yield from zip(features[key], map(str, texts), strict=False)
        with suppress(TfExploreError, ValueError):
            yield from enumerate(read_source(folder / f"{key.replace('/', '-')}.labels.txt").text.splitlines())
