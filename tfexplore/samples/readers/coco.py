"""COCO's JSON, whose boxes are x, y, width and height in pixels."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import filterfalse
from pathlib import Path
from typing import Any

from tfexplore.errors import TfExploreError
from tfexplore.files import Source, decode
from tfexplore.samples.readers.annotations import Annotation, coordinate, strict_text
from tfexplore.samples.readers.coco_masks import decoded_masks
from tfexplore.samples.sequence import LazySample, Samples
from tfexplore.utils.formatting import counted


def recognises(start: bytes) -> bool:
    return bool(re.match(r'\s*\{.*"(images|annotations|categories|licenses)"\s*:\s*\[', decode(start), re.DOTALL))


def read(source: Source, images: Path | None) -> Samples:
    try:
        data = json.loads(strict_text(source))
        crowds = sum(map(_is_crowd, data["annotations"]))
        remarks = [f"Left out {counted(crowds, 'crowd region')} of {source.name}, as training does."] if crowds else []
        return Samples(list(_entries(data, source, images)), remarks)
    except (json.JSONDecodeError, RecursionError) as error:
        raise TfExploreError(f"{source.name} is not valid JSON: {error}. Correct it there.") from None
    except KeyError as error:
        raise TfExploreError(f"{source.name} lacks the key {error}, which COCO files have. Export it again.") from None
    except (TypeError, ValueError, AttributeError):
        raise TfExploreError(
            f"{source.name} is not laid out as COCO, with lists of images and of annotations whose bbox has four "
            "numbers. Export it again."
        ) from None


def _entries(data: dict[str, Any], source: Source, images: Path | None) -> Iterator[LazySample]:
    names = {
        _id(category["id"]): str(category.get("name") or category["id"]).strip()
        for category in data.get("categories") or ()
    }
    by_image = defaultdict(list)
    for annotation in filterfalse(_is_crowd, data["annotations"]):
        by_image[_id(annotation["image_id"])].append(annotation)
    if unknown := by_image.keys() - {_id(image["id"]) for image in data["images"]}:
        raise TfExploreError(
            f"{source.name} has boxes for image_id {min(unknown)}, which it does not list. Correct it."
        )
    for image in data["images"]:
        name, own = str(image["file_name"]).strip(), by_image[_id(image["id"])]
        where = f"{source.name}, image {name}"
        boxes = [[coordinate(value, where) for value in annotation["bbox"]] for annotation in own]
        height, width = (coordinate(image.get(side) or 0, where) for side in ("height", "width"))
        corners = [[y, x, y + down, x + across] for x, y, across, down in boxes]
        labels = [names.get(_id(annotation["category_id"]), annotation["category_id"]) for annotation in own]
        shapes = [annotation.get("segmentation") for annotation in own]
        masks = partial(decoded_masks, shapes, (height, width)) if shapes and all(shapes) else None
        file = source.path or Path(source.name)
        yield LazySample(name, Annotation(file, name, images, (height, width), corners, labels, masks).sample)


def _is_crowd(annotation: dict[str, Any]) -> bool:
    return _id(annotation.get("iscrowd")).lower() in ("1", "true")


def _id(value: object) -> str:
    """Exporters write the same id as 7, 7.0 or "7"."""
    return str(value).strip().removesuffix(".0")
