"""Reads Pascal VOC annotations, which have one XML file for each image."""

import os
import re
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

from tfexplore.errors import TfExploreError
from tfexplore.files import decode, read_source
from tfexplore.samples.readers.annotations import Annotation, parse_coordinate
from tfexplore.samples.sample import Sample
from tfexplore.samples.sequence import LazySample, Samples


def recognises(start: bytes) -> bool:
    return "<annotation" in decode(start).lower()


def read(path: Path, images: Path | None) -> Samples:
    return Samples([LazySample(path.name, partial(_sample, path.resolve(), images))])


def _sample(path: Path, images: Path | None) -> Sample:
    try:
        root = ElementTree.fromstring(read_source(path).data.lstrip())
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise TfExploreError(f"{path.name} is not well-formed XML: {error}. Correct the file.") from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    if root.tag != "annotation":
        raise TfExploreError(f"{path.name} is XML, but its root is not <annotation>. Use a Pascal VOC file.")

    def number(parent: ElementTree.Element, tag: str, empty: str = "") -> float:
        return parse_coordinate((parent.findtext(tag) or "").strip() or empty, f"{path.name}, <{tag}>")

    stem = Path(re.sub(r"(?i)\.gz$", "", path.name)).stem
    objects = root.findall("object")  # This skips the parts of an object, which also have boxes.
    annotation = Annotation(
        file=path,
        image=(root.findtext("filename") or "").strip() or stem,
        images=images,
        size=(number(root, "size/height", "0"), number(root, "size/width", "0")),
        boxes=[[number(each, f"bndbox/{corner}") for corner in ("ymin", "xmin", "ymax", "xmax")] for each in objects],
        labels=[(each.findtext("name") or "").strip() for each in objects],
    )
    # People often rename an image and its XML file without updating the <filename> element.
    renamed = annotation._replace(image=stem)
    return next((each for each in (annotation, renamed) if os.path.isfile(each.image_path())), annotation).sample()
