"""Reads YOLO data sets: a text file of labels for each image, and often a data.yaml."""

import os
from collections.abc import Sequence
from functools import cache, partial
from itertools import islice
from pathlib import Path

import numpy as np

from tfexplore.files import decode, file_names_in, read_source, read_start
from tfexplore.samples.readers.yolo.config import Config
from tfexplore.samples.readers.yolo.lines import Layout, Line, detect_layout, is_label_text, read_lines
from tfexplore.samples.sample import Sample
from tfexplore.samples.sequence import LazySample, Samples
from tfexplore.utils.formatting import format_count, format_list
from tfexplore.utils.progress import progress

_NAME_LISTS = ("classes.txt", "labels.txt", "_darknet.labels")
_IMAGE_FOLDERS = ("images", "jpegimages")
_INSPECTED_FILES = 50

# Paths are strings here, because creating a Path for each of 100,000 files takes seconds.
LabelFiles = dict[str, str]


def label_files(images: Sequence[Path]) -> LabelFiles:
    """Return the label file of each image that has one, or an empty dict if the files are not YOLO labels.

    A label file is beside its image, or under labels/ for an image under images/.
    """
    in_folder = cache(_text_files)
    parts = ((image, *os.path.split(image)) for image in map(str, images))
    found = {image: file for image, folder, name in parts if (file := in_folder(folder).get(_stem(name)))}
    starts = (decode(read_start(Path(file))) for file in found.values())
    return found if is_label_text(next(filter(str.strip, starts), "")) else {}


def read(
    images: Sequence[Path],
    labels: LabelFiles,
    folder: Path,
    config: Config | None,
    skips_unlabelled_folders: bool = False,
) -> Samples:
    """Return a sample for each image of the data set. `labels` is the result of `label_files`."""
    lines = [
        line for file in islice(labels.values(), 0, None, len(labels) // _INSPECTED_FILES + 1) for line in _lines(file)
    ]
    layout = detect_layout(lines, config)
    names = config.names if config and config.names else _listed_names(labels, folder)
    labelled_folders = {os.path.dirname(image) for image in labels}
    is_data = cache(
        lambda parent: (
            not skips_unlabelled_folders or parent in labelled_folders or _labels_folder(parent) != Path(parent)
        )
    )
    entries, others, prefix = [], [], os.path.join(folder, "")
    with progress("Listing", len(images), "image", delay=1) as bar:
        for image in map(str, images):
            name = image.removeprefix(prefix).replace(os.sep, "/")
            if is_data(os.path.dirname(image)):
                entries.append(LazySample(name, partial(_sample, layout, names, image, labels.get(image), name)))
            else:
                others.append(name)
            bar.update()
    skipped = f"Ignored {format_count(len(others), 'image')} in folders without labels: {format_list(others)}."
    return Samples(entries, [*layout.notes, *([skipped] if others else [])])


def _text_files(folder: str) -> dict[str, str]:
    files = ((parent, name) for parent in (Path(folder), _labels_folder(folder)) for name in file_names_in(parent))
    return {
        _stem(name): f"{parent}{os.sep}{name}" for parent, name in files if name.lower().endswith((".txt", ".txt.gz"))
    }


def _stem(name: str) -> str:
    return name.lower().removesuffix(".gz").rpartition(".")[0] or name.lower()


def _labels_folder(folder: str) -> Path:
    parts = list(Path(folder).absolute().parts)
    places = [index for index, part in enumerate(parts) if part.lower() in _IMAGE_FOLDERS]
    if not places:
        return Path(folder)
    above = Path(*parts[: places[-1]])
    labels = next((each for each in above.iterdir() if each.name.lower() == "labels"), above)
    return Path(labels, *parts[places[-1] + 1 :])


def folders_of_data_set(labels: LabelFiles, given: Path) -> list[Path]:
    """Return the folders from the first label file up to the top of the data set, where class names may be."""
    first = Path(next(iter(labels.values()), given / "file")).parent
    chain = [first, *first.parents]
    tops = [index + 1 for index, each in enumerate(chain) if each.name.lower() == "labels"][:1]
    return chain[: max([*tops, chain.index(given) if given in chain else 0]) + 1]


def _listed_names(labels: LabelFiles, given: Path) -> dict[int, str]:
    folders = folders_of_data_set(labels, given)
    lists = [
        folder / name
        for folder in folders
        for name in file_names_in(folder)
        if name.lower() in _NAME_LISTS or name.endswith(".names")
    ]
    lists += filter(os.path.isfile, [Path(f"{folders[-1]}.names")])  # Darknet keeps obj.names beside the folder obj.
    return dict(enumerate(map(str.strip, read_source(lists[0]).text.strip().splitlines()))) if lists else {}


def _lines(file: str | None) -> list[Line]:
    return read_lines(read_source(file).text, file) if file and read_start(Path(file)).strip() else []


def _sample(layout: Layout, names: dict[int, str], image: str, file: str | None, name: str) -> Sample:
    """Return the sample for an image. An image without a label file has no objects."""
    objects = list(map(layout.parse, _lines(file)))
    labels, boxes = np.array([each.label for each in objects], int), [each.box for each in objects]
    keypoints = [each.keypoints for each in objects] if layout.keypoint_shape else None
    sample = Sample(Path(image), boxes, labels, name=name, keypoints=keypoints)
    return sample.altered(class_names=names, flip_indices=layout.flip_indices)
