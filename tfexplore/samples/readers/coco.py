"""Reads COCO JSON files, whose boxes are x, y, width and height in pixels. Masks are polygons or run lengths."""

import json
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import filterfalse
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from pycocotools import mask as coco_mask

from tfexplore import limits
from tfexplore.errors import TfExploreError
from tfexplore.files import decode, read_source
from tfexplore.graph.tensors import Array
from tfexplore.samples.images import resized
from tfexplore.samples.keypoint_formats import flip_indices_of, labelled_points
from tfexplore.samples.readers.annotations import Annotation, decode_strictly, parse_coordinate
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
    categories = data.get("categories") or ()
    names = {_id_key(category["id"]): str(category.get("name") or category["id"]).strip() for category in categories}
    # Classes that pair their keypoints differently cannot share one list of indices.
    pairings = {flip_indices_of(category["keypoints"]) for category in categories if category.get("keypoints")}
    flip_indices = pairings.pop() if len(pairings) == 1 else ()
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
        labels = [names.get(_id_key(each["category_id"]), each["category_id"]) for each in annotations]
        segmentations = [annotation.get("segmentation") for annotation in annotations]
        masks = partial(_decode_masks, segmentations, (height, width)) if segmentations and all(segmentations) else None
        keypoints = _keypoints([annotation.get("keypoints") or [] for annotation in annotations], where)
        stated = Annotation(file, name, images, (height, width), corners, labels, masks, keypoints, flip_indices)
        yield LazySample(name, stated.sample)


def _keypoints(objects: list[list[Any]], where: str) -> Array | None:
    """Return the points of all objects in pixels. An object that has fewer points than the others is padded."""
    if not any(objects):
        return None
    if any(len(values) % 3 for values in objects):
        raise TfExploreError(f"In {where}, the keypoints are not triples of x, y and visibility. Export them again.")
    length = max(map(len, objects))
    padded = [[*values, *[0] * (length - len(values))] for values in objects]
    return labelled_points(np.array(padded, float).reshape(-1, 3))


def _is_crowd(annotation: dict[str, Any]) -> bool:
    return _id_key(annotation.get("iscrowd")).lower() in ("1", "true")


def _id_key(value: object) -> str:
    """Return an id as a string, because exporters write the same id as 7, 7.0 or "7"."""
    return str(value).strip().removesuffix(".0")


def _decode_masks(segmentations: list[Any], declared: tuple[float, float], size: tuple[int, int]) -> Array:
    """Return a stack of masks of `size`, from segmentations that were drawn on an image of the `declared` size."""
    drawn_on = (int(declared[0]), int(declared[1])) if all(declared) else size
    try:
        if drawn_on[0] * drawn_on[1] > limits.IMAGE_PIXELS:
            raise ValueError("the image is too large")
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # from pycocotools on NumPy 2
            masks = np.dstack([_decode_mask(each, drawn_on) for each in segmentations])
    except (TypeError, ValueError, KeyError, OverflowError) as error:
        raise TfExploreError(
            f"A segmentation is not a valid polygon or run-length mask ({error}). Export the annotations again."
        ) from None
    return np.moveaxis(masks if drawn_on == size else resized(masks, size, Image.Resampling.NEAREST), 2, 0)


def _decode_mask(segmentation: Any, size: tuple[int, int]) -> Array:
    """Decode one mask. The input is checked first, because the C code in pycocotools does not check it."""
    if isinstance(segmentation, list):
        corners = [np.reshape(polygon, (-1, 2)).astype(float) for polygon in segmentation]
        clipped = [np.nan_to_num(each).clip(-max(size), 2 * max(size)) for each in corners]
        polygons = [each.ravel().tolist() for each in clipped if len(each) >= 3]
        if not polygons:
            return np.zeros(size, np.uint8)
        return np.asarray(coco_mask.decode(coco_mask.merge(coco_mask.frPyObjects(polygons, *size))))
    counts = segmentation["counts"]
    if tuple(segmentation["size"]) != size:
        raise ValueError("its size differs from the image's")
    if isinstance(counts, str) and re.fullmatch(r"([P-o]{0,6}[0-O])+", counts):
        mask = np.asarray(coco_mask.decode(packed := {"size": size, "counts": counts}))
        if mask.sum() != coco_mask.area(packed):  # Runs that end early leave the rest of the mask uninitialised.
            raise ValueError("its run lengths do not add up to its size")
        return mask
    if sum(counts) != size[0] * size[1] or min(counts) < 0:
        raise ValueError("its run lengths do not add up to its size")
    return np.asarray(coco_mask.decode(coco_mask.frPyObjects(segmentation, *size)))
