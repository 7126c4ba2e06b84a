"""Chooses the reader for a file or a folder. In a folder, unrelated files are ignored."""

import os
import re
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from tfexplore.errors import TfExploreError
from tfexplore.file_kinds import is_image
from tfexplore.files import decode, files_in, plain_name, read_start
from tfexplore.samples.readers import bare_images, coco, table, tfrecord, voc, yolo
from tfexplore.samples.readers.yolo import config as yolo_config
from tfexplore.samples.sample import Sample
from tfexplore.samples.sequence import LazySample, Samples
from tfexplore.utils.formatting import format_count, format_list

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".gif", ".bmp", ".tif", ".tiff", ".webp", ".ppm")
RECOGNISERS = (voc.recognises, coco.recognises, table.recognises, tfrecord.recognises)  # in order of precedence

_NEVER_DATA = re.compile(
    r".*\.(py|pyc|ipynb|sh|bat|js|md|rst|html|pdf|log|cfg|ini|toml|ya?ml|config|pbtxt|names|cache|labels\.txt)"
    r"|(readme|licen[sc]e|classes\.txt|thumbs\.db|dataset_info\.json|features\.json).*"
)
_SPLITS_NOTE = "The splits {} were read together. To read only one split, pass its path."
_SPLIT = re.compile(r"(?<![a-z])(train(ing)?|val(id(ation)?)?|test|eval)(?![a-z])")


def read_file(path: Path, images: Path | None) -> Samples:
    start = read_start(path)
    head = decode(start).lstrip()
    if is_image(start) or plain_name(path).endswith(IMAGE_SUFFIXES):
        return Samples([LazySample(path.name, partial(Sample, path.resolve(), name=path.name))])
    if tfrecord.recognises(start):
        return tfrecord.read(path)
    if head.startswith("<"):
        return voc.read(path, images)
    if head.startswith("{"):
        return coco.read(path, images)
    if yolo_config.recognises(start) or plain_name(path).endswith((".yaml", ".yml")):
        return _read_yolo_config(yolo_config.read_config(path))
    return table.read(path, images)


def _read_yolo_config(config: yolo_config.Config) -> Samples:
    if not config.sources:
        raise TfExploreError(
            f"The images that {config.file.name} names were not found at {format_list(config.missing)}. Correct its "
            "path, train and val."
        )
    listings = (
        files_in(path) if path.is_dir() else yolo_config.listed_images(path, config.root) for path in config.sources
    )
    images = list(
        dict.fromkeys(path for files in listings for path in files if plain_name(path).endswith(IMAGE_SUFFIXES))
    )
    labels = yolo.label_files(images)
    samples = yolo.read(images, labels, config.root, config)
    if images and not labels:
        samples.remarks.append(f"No label files were found for the images that {config.file.name} names.")
    if len(config.sources) > 1 and len(config.splits) > 1:
        samples.remarks.append(_SPLITS_NOTE.format(format_list(list(config.splits))))
    if config.missing:
        samples.remarks.append(f"{config.file.name} names {format_list(config.missing)}, which was not found.")
    return samples


def read_folder(folder: Path, image_folder: Path | None) -> Samples:
    folder = Path(os.path.abspath(folder))
    names = {path: name for path in files_in(folder) if not _NEVER_DATA.fullmatch(name := plain_name(path))}
    images = [path for path, name in names.items() if name.endswith(IMAGE_SUFFIXES)]
    labels = yolo.label_files(images)
    known = {*map(str, images), *labels.values()}
    starts = {path: read_start(path) for path in names if str(path) not in known}
    if unnamed := [path for path, start in starts.items() if is_image(start)]:
        labels = yolo.label_files(images := sorted(images + unnamed))
    others = starts.keys() - unnamed
    kinds = ([path for path in sorted(others) if recognises(starts[path])] for recognises in RECOGNISERS)
    if annotations := next(filter(None, kinds), None):
        samples, others = _read_annotations(annotations, folder, image_folder), others.difference(annotations)
        if len(images) > len(samples):
            samples.remarks.append(f"The folder has {len(images):,} images. Only those with annotations were read.")
    else:
        samples = _read_yolo_folder(images, labels, folder) if labels else bare_images.read(images, folder)
        samples.remarks += _split_notes(
            {folder / each for each in {os.path.dirname(e.name or "") for e in samples.entries}}, folder
        )
    if unread := sorted(path.relative_to(folder).as_posix() for path in others):
        count = format_count(len(unread), "other file")
        samples.remarks.append(f"Ignored {count} in the folder: {format_list(unread, 5)}.")
    return samples


def _read_yolo_folder(images: list[Path], labels: yolo.LabelFiles, folder: Path) -> Samples:
    """Read a folder with the data.yaml that describes its images, if there is just one."""
    nearby, first = yolo.folders_of_data_set(labels, folder), Path(next(iter(labels)))
    configs = [each for each in yolo_config.configs_in(nearby) if each.covers(first) or each.file.name == "data.yaml"]
    # A file further up may describe anything, so it counts only if it names these images.
    configs += [
        each
        for each in yolo_config.configs_in(nearby[-1].parents[:1], strict=False)
        if each.splits and each.covers(first)
    ]
    configs = [each for each in configs if each.splits] or configs
    is_clear = len({(str(each.names), each.keypoint_shape) for each in configs}) == 1
    samples = yolo.read(images, labels, folder, configs[0] if is_clear else None, skips_unlabelled_folders=True)
    if configs and not is_clear:
        files = format_list([each.file.name for each in configs])
        samples.remarks.append(f"{files} name different classes for these images. Pass the right file, not the folder.")
    return samples


def _split_notes(paths: Iterable[Path], folder: Path) -> list[str]:
    """Return a note if several splits were read. `paths` are the annotation files, or the folders of the images."""
    found = (_SPLIT.search(path.relative_to(folder).as_posix().lower()) for path in paths)
    splits = sorted({match[0] for match in found if match})
    return [_SPLITS_NOTE.format(format_list(splits))] if len(splits) > 1 else []


def _read_annotations(files: list[Path], folder: Path, image_folder: Path | None) -> Samples:
    """Read annotation files.

    A file is skipped if it is unreadable, if its images are missing, or if it repeats the images of another file, as
    COCO's keypoint files do.
    """
    entries: list[LazySample] = []
    seen: set[tuple[Path, str, str | None]] = set()
    remarks, errors, without_images, used = [], [], [], []
    for file in files:
        try:
            samples = read_file(file, image_folder)
        except TfExploreError as error:
            errors.append(error)
            continue
        split = re.sub(r"^(instances|person_keypoints|captions)_", "", plain_name(file))
        keys = {(file.parent, split, entry.name) for entry in samples.entries}
        if keys and keys <= seen:
            remarks.append(f"Ignored {file.name}, because another file has boxes for the same images.")
        elif len(files) > 1 and _images_are_missing(file, samples):
            without_images.append((file, samples))
        else:
            entries += samples.entries
            remarks += samples.remarks
            seen |= keys
            used.append(file)
    if not entries and without_images:
        return without_images[0][1]
    if not entries and errors:
        raise errors[0]
    remarks += [f"Ignored {file.name}, because its images were not found." for file, _ in without_images]
    return Samples(entries, [*remarks, *_split_notes(used, folder), *(f"Ignored a file: {error}" for error in errors)])


def _images_are_missing(file: Path, samples: Samples) -> bool:
    """Return whether a file's images are missing, as when only COCO's validation images were downloaded."""

    def is_missing(index: int) -> bool:
        try:
            image = samples[index].image
        except TfExploreError:
            return False
        return isinstance(image, Path) and not os.path.isfile(image)

    names_images = any(entry.name != file.name and not entry.has_stored_name for entry in samples.entries[:1])
    inspected = range(0, len(samples), len(samples) // 8 + 1)  # at most 8 samples, evenly spaced
    return names_images and all(map(is_missing, inspected))
