"""A tf.train.Example, with the keys of the Object Detection API, of ImageNet's converter, or of TFDS."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from tfexplore.errors import TfExploreError
from tfexplore.file_kinds import is_image
from tfexplore.files import Source, decode, read_source
from tfexplore.protos.messages import Example
from tfexplore.samples.images import header_of
from tfexplore.samples.masks import mask_pixels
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
    images = [key for key, values in texts.items() if key == "image/encoded" or is_image(Source(key, values[0]))]
    photographs = sorted(
        (key for key in images if not _MASK_KEY.search(key)), key=lambda key: key not in ("image/encoded", "image")
    )
    if not photographs:
        raise TfExploreError(f"The record has no encoded image. Its keys are: {', '.join(features)}.")
    name = next((decode(values[0]) for key, values in texts.items() if _NAME_KEY.fullmatch(key)), None) or None
    image = Source(name or "the record's image", texts[photographs[0]][0])
    mask_key = next((key for key in images if _MASK_KEY.search(key) and _fits(texts[key][0], image)), "")
    masks = [mask_pixels(mask) for mask in texts.get(mask_key, ())]
    ignored = [key for key in images if key not in (photographs[0], mask_key)]
    boxes, labels = _rows_of_boxes(features) or _columns_of_boxes(features)
    return Sample(image, boxes, labels, masks[0] if len(masks) == 1 else masks or None, name).altered(
        is_as_stored=True,
        class_names=dict(_class_names(features, folder)),
        remarks=(f"Records are read for {photographs[0]}, not for {', '.join(ignored)}.",) if ignored else (),
    )


def _fits(mask: bytes, image: Source) -> bool:
    sizes = {header and header.size for header in (header_of(mask), header_of(image))}
    return len(sizes) == 1


def _rows_of_boxes(features: Features) -> tuple[Any, Any] | None:
    """TFDS keeps all of a sequence's boxes in one list, as objects/bbox."""
    key = next((key for key in features if key.rpartition("/")[2] == "bbox"), None)
    if key is None:
        return None
    if len(features[key]) % 4:
        raise TfExploreError(f"The record's {key} is not four numbers for each box. Write it again.")
    boxes, sequence = np.reshape(features[key], (-1, 4)), key.removesuffix("bbox")
    labels, is_crowd = (features.get(f"{sequence}{name}", []) for name in ("label", "is_crowd"))
    kept = np.equal(is_crowd, 0) if len(is_crowd) == len(boxes) else np.ones(len(boxes), bool)
    return boxes[kept], np.array(_plain(labels))[kept] if len(labels) == len(boxes) else None


def _columns_of_boxes(features: Features) -> tuple[Any, Any]:
    corners = [features.get(key, []) for key in _CORNERS]
    if len(set(map(len, corners))) > 1:
        raise TfExploreError("The record's xmin, ymin, xmax and ymax differ in length. Write it again.")
    count, whole = len(corners[0]), features.get("image/class/label") or features.get("label")
    whole = None if whole and isinstance(whole[0], bytes) and is_image(Source("", whole[0])) else whole
    if not count and (whole or _CORNERS[0] not in features):
        return None, _plain(whole)[0] if whole else None
    labels = next(
        (features[key] for key in _BOX_LABELS if len(features.get(key, ())) == count), whole and whole[:1] * count
    )
    return np.transpose(corners), labels and _plain(labels)


def _plain(labels: list[Any]) -> list[Any]:
    return [decode(label) if isinstance(label, bytes) else label for label in labels]


def _class_names(features: Features, folder: Path) -> Iterator[tuple[Any, str]]:
    """From the record itself, or from the lists that TFDS writes beside its files."""
    for key in (key for key in features if key.endswith("label")):
        texts = _plain(features.get(f"{key.removesuffix('label')}text", []))
        yield from zip(features[key], map(str, texts), strict=False)
        with suppress(TfExploreError, ValueError):
            yield from enumerate(read_source(folder / f"{key.replace('/', '-')}.labels.txt").text.splitlines())
