"""Reads data sets lazily. The reader is chosen from the content of a file, and its name is only a hint."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tfexplore.errors import TfExploreError
from tfexplore.file_kinds import is_image
from tfexplore.files import files_in, glob_matches, is_folder, plain_name, read_start
from tfexplore.graph.readers import is_live_dataset
from tfexplore.samples.readers import dataset, yolo
from tfexplore.samples.readers.paths import IMAGE_SUFFIXES, RECOGNISERS, read_file, read_folder
from tfexplore.samples.sample import Sample
from tfexplore.samples.sequence import Samples


def is_data_set(path: Path) -> bool:
    """Return whether a file holds TFRecords or annotations, or a folder holds such files or mostly images."""
    if not is_folder(path):
        start = read_start(path)
        return any(recognises(start) for recognises in RECOGNISERS)
    files = files_in(path)
    inspected = files[:: len(files) // 50 + 1]  # at most 50 files, evenly spaced
    images = [file for file in inspected if is_image(read_start(file))]
    return len(images) > len(inspected) / 2 or any(map(is_data_set, inspected)) or bool(yolo.label_files(images))


def load_samples(source: Any, images: Any = None) -> Samples:
    """Return a lazy sequence of the Samples in a data set.

    Args:
        source: A folder, TFRecord files or a glob, Pascal VOC XML, COCO JSON, a CSV, a tf.data Dataset, or a list of
            these. A Dataset may have labels and batches, and its inputs are taken to be preprocessed already.
        images: The folder of the images that an annotation file names, if they are not found automatically.
    """
    if isinstance(source, Samples):
        return source
    parts = list(_read_parts(source, images and Path(images).expanduser()))
    entries = [entry for part in parts for entry in part.entries]
    samples = Samples(entries, [remark for part in parts for remark in part.remarks])
    if not samples:
        advice = "Pass images, TFRecords, VOC XML, COCO JSON, a CSV, or a folder with YOLO images and labels."
        raise TfExploreError(" ".join([f"There are no samples in {source}.", *samples.remarks, advice]))
    samples.check_that_some_load()
    return samples


def _read_parts(source: Any, images: Path | None) -> Iterator[Samples]:
    if isinstance(source, Samples):
        yield source
    elif isinstance(source, Sample):
        yield Samples.of([source])
    elif is_live_dataset(source):
        yield dataset.read(source)
    elif isinstance(source, str | os.PathLike):
        for path in glob_matches(source) or [Path(source).expanduser()]:
            yield read_folder(path, images) if is_folder(path) else read_file(path, images)
    elif _is_one_image(source):
        yield from _read_parts(Sample(source), images)
    else:
        for each in source:
            # A missing image in a list should fail only when that sample is used.
            names_image = isinstance(each, str | os.PathLike) and plain_name(each).endswith(IMAGE_SUFFIXES)
            yield from _read_parts(Sample(each) if names_image and "*" not in str(each) else each, images)


def _is_one_image(source: Any) -> bool:
    if hasattr(source, "shape"):
        return len(source.shape) < 4
    return isinstance(source, bytes) or not hasattr(source, "__iter__")
