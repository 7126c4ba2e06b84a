"""Reads data sets lazily. The content chooses the reader; names are only hints."""

import os
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from tfexplore.errors import TfExploreError
from tfexplore.file_kinds import is_image
from tfexplore.files import Source, decode, files_in, glob_matches, is_folder, plain_name, read_source, read_start
from tfexplore.samples.readers import coco, folder, table, tfrecord, voc, yolo
from tfexplore.samples.readers.folder import IMAGE_SUFFIXES, RECOGNISERS
from tfexplore.samples.sample import Sample
from tfexplore.samples.sequence import LazySample, Samples


def is_data_set(path: Path) -> bool:
    """Whether a file is TFRecords or annotations; for a folder, whether it holds those, or mostly images."""
    if not is_folder(path):
        start = read_start(path)
        return any(recognises(start) for recognises in RECOGNISERS)
    files = files_in(path)
    some = files[:: len(files) // 50 + 1]
    images = [file for file in some if is_image(Source(file.name, read_start(file)))]
    return 2 * len(images) > len(some) or any(map(is_data_set, some)) or bool(yolo.label_files(images))


def load_samples(source: Any, images: Any = None) -> Samples:
    """A lazy sequence of the Samples in a data set.

    Args:
        source: A folder, TFRecord files or a glob, Pascal VOC XML, COCO JSON, a CSV, or a list of any.
        images: The folder that an annotation file's image names refer to, where it is not found beside the file.
    """
    if isinstance(source, Samples):
        return source
    parts = list(_parts(source, images and Path(images).expanduser()))
    samples = Samples([entry for part in parts for entry in part.entries], [r for part in parts for r in part.remarks])
    if not samples:
        advice = "Give images, the folder above YOLO's images and labels, TFRecords, VOC XML, COCO JSON or a CSV."
        raise TfExploreError(" ".join([f"There are no samples in {source}.", *samples.remarks, advice]))
    samples.check_that_some_load()
    return samples


def _parts(source: Any, images: Path | None) -> Iterator[Samples]:
    if isinstance(source, Samples):
        yield source
    elif isinstance(source, Sample):
        yield Samples([LazySample(source.name, partial(_itself, source))])
    elif isinstance(source, str | os.PathLike):
        read_file = partial(_read_file, images=images)
        for path in glob_matches(source) or [Path(source).expanduser()]:
            yield folder.read(path, read_file) if is_folder(path) else read_file(path)
    elif _is_one_image(source):
        yield from _parts(Sample(source), images)
    else:
        for each in source:
            # One missing image in a list should be one bad sample, not the end of the list.
            names_image = isinstance(each, str | os.PathLike) and plain_name(each).endswith(IMAGE_SUFFIXES)
            yield from _parts(Sample(each) if names_image and "*" not in str(each) else each, images)


def _is_one_image(source: Any) -> bool:
    if hasattr(source, "shape"):
        return len(source.shape) < 4
    return isinstance(source, bytes) or not hasattr(source, "__iter__")


def _itself(sample: Sample) -> Sample:
    return sample


def _read_file(path: Path, images: Path | None) -> Samples:
    start = read_start(path)
    head = decode(start).lstrip()
    if is_image(Source(path.name, start)) or plain_name(path).endswith(IMAGE_SUFFIXES):
        return Samples([LazySample(path.name, partial(Sample, path.resolve(), name=path.name))])
    if tfrecord.recognises(start):
        return tfrecord.read(path)
    if head.startswith("<"):
        return Samples([voc.entry(path, images)])
    if head.startswith("{"):
        return coco.read(read_source(path), images)
    if re.search(r"^names *:", head, re.MULTILINE):  # YOLO's description of the folder that it lies in
        return folder.read(path.parent, partial(_read_file, images=images))
    return Samples(list(table.entries(read_source(path), images)))
