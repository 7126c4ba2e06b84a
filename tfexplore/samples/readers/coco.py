"""Reads COCO JSON files, whose boxes are x, y, width and height in pixels."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import filterfalse
from pathlib import Path
from typing import Any

from tfexplore.errors import TfExploreError
from tfexplore.files import decode, read_source
from tfexplore.samples.readers.annotations import Annotation, decode_strictly, parse_coordinate
from tfexplore.samples.readers.coco_masks import decode_masks
from tfexplore.samples.sequence import LazySample, Samples
from tfexplore.utils.formatting import format_count


def recognises(start: bytes) -> bool:
    return bool(re.match(r'\s*\{.*"(images|annotations|categories|licenses)"\s*:\s*\[', decode(start), re.DOTALL))


def read(file: Path, images: Path | None) -> Samples:
    try:
        data = json.loads(decode_strictly(read_source(file)))
        crowds = sum(map(_is_crowd, data["annotations"]))
        remarks = [f"Skipped {format_count(crowds, 'crowd region')} in {file.name}, as in training."] if crowds else []
        return Samples(list(_entries(data, file, images)), remarks)
    except (json.JSONDecodeError, RecursionError) as error:
        raise TfExploreError(f"{file.name} is not valid JSON: {error}. Correct the file.") from None
    except KeyError as error:
        raise TfExploreError(f"{file.name} lacks the key {error}, which COCO requires. Export it again.") from None
    except (TypeError, ValueError, AttributeError):
        raise TfExploreError(
            f"{file.name} is not in the COCO format, which has a list of images and a list of annotations with four "
            "numbers in each bbox. Export the file again."
        ) from None


def _entries(data: dict[str, Any], file: Path, images: Path | None) -> Iterator[LazySample]:
    names = {
        _id_key(category["id"]): str(category.get("name") or category["id"]).strip()
        for category in data.get("categories") or ()
    }
    by_image = defaultdict(list)
    for annotation in filterfalse(_is_crowd, data["annotations"]):
        by_image[_id_key(annotation["image_id"])].append(annotation)
    if unknown := by_image.keys() - {_id_key(image["id"]) for image in data["images"]}:
        raise TfExploreError(
            f"{file.name} has boxes for image_id {min(unknown)}, but no image with that id. Correct the file."
        )
    for image in data["images"]:
        name, annotations = str(image["file_name"]).strip(), by_image[_id_key(image["id"])]
        where = f"{file.name}, image {name}"
        boxes = [[parse_coordinate(value, where) for value in annotation["bbox"]] for annotation in annotations]
        height, width = (parse_coordinate(image.get(side) or 0, where) for side in ("height", "width"))
        corners = [[y, x, y + box_height, x + box_width] for x, y, box_width, box_height in boxes]
        labels = [
            names.get(_id_key(annotation["category_id"]), annotation["category_id"]) for annotation in annotations
        ]
        segmentations = [annotation.get("segmentation") for annotation in annotations]
        masks = partial(decode_masks, segmentations, (height, width)) if segmentations and all(segmentations) else None
        yield LazySample(name, Annotation(file, name, images, (height, width), corners, labels, masks).sample)


def _is_crowd(annotation: dict[str, Any]) -> bool:
    return _id_key(annotation.get("iscrowd")).lower() in ("1", "true")


def _id_key(value: object) -> str:
    """Return an id as a string, because exporters write the same id as 7, 7.0 or "7"."""
    return str(value).strip().removesuffix(".0")
