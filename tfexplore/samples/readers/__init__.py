"""Reads data sets lazily. The content chooses the reader; only in a folder do names say what is an image."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from tfexplore.errors import TfExploreError
from tfexplore.file_kinds import is_image
from tfexplore.files import Source, decode, files_in, glob_matches, read_source, read_start
from tfexplore.protos import records
from tfexplore.protos.events import is_event_file
from tfexplore.samples.readers import coco, table, tfrecord, voc
from tfexplore.samples.sample import Sample
from tfexplore.samples.sequence import LazySample, Samples

_IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".gif", ".bmp", ".tif", ".tiff", ".webp", ".ppm")


def _are_examples(start: bytes) -> bool:
    return records.begins_with_record(start) and not is_event_file(start)


_RECOGNISERS = (voc.recognises, coco.recognises, table.recognises, _are_examples)


def is_data_set(path: Path) -> bool:
    """Whether a file is TFRecords or annotations; for a folder, whether most of it is those or images."""
    if path.is_dir():
        files = files_in(path)
        some = files[:: len(files) // 50 + 1]
        return 2 * sum(file.suffix.lower() in _IMAGE_SUFFIXES or is_data_set(file) for file in some) > len(some)
    start = read_start(path)
    return any(recognises(start) for recognises in _RECOGNISERS)


def load_samples(source: Any, images: Any = None) -> Samples:
    """A lazy sequence of the Samples in a data set.

    Args:
        source: An image folder, TFRecord files or a glob, Pascal VOC XML, COCO JSON, a CSV, or a list of any.
        images: The folder that an annotation file's image names refer to, where it is not found beside the file.
    """
    if isinstance(source, Samples):
        return source
    samples = Samples(list(_entries(source, images and Path(images).expanduser())))
    if not samples:
        raise TfExploreError(f"There are no samples in {source}. Give images, TFRecords, VOC XML, COCO JSON or a CSV.")
    samples.check_that_some_load()
    return samples


def _entries(source: Any, images: Path | None) -> Iterator[LazySample]:
    if isinstance(source, Samples):
        yield from source.entries
    elif isinstance(source, Sample):
        yield LazySample(source.name, partial(_itself, source))
    elif isinstance(source, str | os.PathLike):
        for path in glob_matches(source) or [Path(source).expanduser()]:
            yield from _in_folder(path, images) if path.is_dir() else _in_file(path, images)
    elif _is_one_image(source):
        yield from _entries(Sample(source), images)
    else:
        for each in source:
            # One missing image in a list should be one bad sample, not the end of the list.
            names_image = isinstance(each, str | os.PathLike) and Path(each).suffix.lower() in _IMAGE_SUFFIXES
            yield from _entries(Sample(each) if names_image and "*" not in str(each) else each, images)


def _is_one_image(source: Any) -> bool:
    if hasattr(source, "shape"):
        return len(source.shape) < 4
    return isinstance(source, bytes) or not hasattr(source, "__iter__")


def _itself(sample: Sample) -> Sample:
    return sample


def _image(path: Path, name: str) -> LazySample:
    return LazySample(name, partial(Sample, path.resolve(), name=name))


def _in_file(path: Path, images: Path | None) -> Iterator[LazySample]:
    start = read_start(path)
    head = decode(start).lstrip()
    if is_image(Source(path.name, start)) or (path.suffix.lower() in _IMAGE_SUFFIXES and path.is_file()):
        yield _image(path, path.name)  # if it is broken, that shows when it is read
    elif records.begins_with_record(start) or start.startswith(b"\x1f\x8b"):
        yield from tfrecord.entries(path)
    elif head.startswith("<"):
        yield voc.entry(path, images)
    else:
        yield from (coco if head.startswith("{") else table).entries(read_source(path), images)


def _in_folder(folder: Path, images: Path | None) -> Iterator[LazySample]:
    """Its annotation files, if it has any; else its images."""
    files = files_in(folder)
    pictures = [path for path in files if path.suffix.lower() in _IMAGE_SUFFIXES]
    others = [path for path in files if path.suffix.lower() not in _IMAGE_SUFFIXES]
    for recognises in _RECOGNISERS:
        if found := [path for path in others if recognises(read_start(path))]:
            yield from (entry for path in found for entry in _in_file(path, images))
            return
    yield from (_image(path, path.relative_to(folder).as_posix()) for path in pictures)
