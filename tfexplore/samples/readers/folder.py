"""A folder as people keep one: annotations of some kind, or else images, among files that are neither."""

import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from tfexplore.errors import TfExploreError
from tfexplore.file_kinds import is_image
from tfexplore.files import Source, files_in, plain_name, read_start
from tfexplore.samples.readers import bare_images, coco, table, tfrecord, voc, yolo
from tfexplore.samples.sequence import LazySample, Samples
from tfexplore.utils.formatting import counted, listed

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".gif", ".bmp", ".tif", ".tiff", ".webp", ".ppm")
RECOGNISERS = (voc.recognises, coco.recognises, table.recognises, tfrecord.recognises)  # the first that is found wins

_NEVER_DATA = re.compile(
    r".*\.(py|pyc|ipynb|sh|bat|js|md|rst|html|pdf|log|cfg|ini|toml|ya?ml|config|pbtxt|names|cache|labels\.txt)"
    r"|(readme|licen[sc]e|classes\.txt|thumbs\.db|dataset_info\.json|features\.json).*"
)
_SPLIT = re.compile(r"(?<![a-z])(train(ing)?|val(id(ation)?)?|test|eval)(?![a-z])")

ReadFile = Callable[[Path], Samples]


def read(folder: Path, read_file: ReadFile) -> Samples:
    files = [path for path in files_in(folder) if not _NEVER_DATA.fullmatch(plain_name(path))]
    starts = {path: read_start(path) for path in files if not plain_name(path).endswith(IMAGE_SUFFIXES)}
    pictures = [path for path in files if path not in starts or is_image(Source(path.name, starts[path]))]
    others = starts.keys() - pictures
    kinds = ([path for path in sorted(others) if recognises(starts[path])] for recognises in RECOGNISERS)
    if annotations := next(filter(None, kinds), None):
        samples, used = _annotated(annotations, folder, read_file), set(annotations)
        if len(pictures) > len(samples):
            samples.remarks.append(
                f"Only the images that have annotations are read, of {len(pictures):,} in the folder."
            )
    elif labels := yolo.label_files(pictures):
        samples, used = yolo.read(pictures, labels, folder), {path.resolve() for path in labels.values()}
    else:
        samples, used = bare_images.read(pictures, folder), set()
    if not annotations:
        samples.remarks += _on_splits({path.parent for path in pictures}, folder)
    if unread := sorted(path.relative_to(folder).as_posix() for path in others if not {path, path.resolve()} & used):
        samples.remarks.append(f"Ignored {counted(len(unread), 'other file')} in the folder: {listed(unread, 5)}.")
    return samples


def _on_splits(places: Iterable[Path], folder: Path) -> list[str]:
    """`places` are the annotation files that were read, or the folders of the images."""
    found = (_SPLIT.search(place.relative_to(folder).as_posix().lower()) for place in places)
    splits = sorted({match[0] for match in found if match})
    return [f"The samples of {listed(splits)} are read together. For one alone, give its path."] if splits[1:] else []


def _annotated(files: list[Path], folder: Path, read_file: ReadFile) -> Samples:
    """A file is passed over if it is unreadable, lacks its images or repeats another's, as COCO's captions do."""
    entries: list[LazySample] = []
    remarks, errors, lacking, taken, seen = [], [], [], [], set[tuple[Path, str, str | None]]()
    for file in files:
        try:
            samples = read_file(file)
        except TfExploreError as error:
            errors.append(error)
            continue
        split = re.sub(r"^(instances|person_keypoints|captions)_", "", plain_name(file))
        keys = {(file.parent, split, entry.name) for entry in samples.entries}
        if keys and keys <= seen:
            remarks.append(f"Ignored {file.name}, whose images have their boxes from another file.")
        elif files[1:] and _lists_absent_images(file, samples):
            lacking.append((file, samples))
        else:
            entries += samples.entries
            remarks += samples.remarks
            seen |= keys
            taken.append(file)
    if not entries and lacking:
        return lacking[0][1]
    if not entries and errors:
        raise errors[0]
    remarks += [f"Ignored {file.name}, whose images were not found." for file, _ in lacking]
    return Samples(entries, [*remarks, *_on_splits(taken, folder), *(f"Ignored a file: {error}" for error in errors)])


def _lists_absent_images(file: Path, samples: Samples) -> bool:
    """As COCO's file for training does, where only the images for validation were fetched."""

    def is_absent(index: int) -> bool:
        try:
            image = samples[index].image
        except TfExploreError:
            return False
        return isinstance(image, Path) and not os.path.isfile(image)

    is_list = any(entry.name != file.name and not entry.is_named_inside for entry in samples.entries[:1])
    return is_list and all(map(is_absent, range(0, len(samples), len(samples) // 8 + 1)))
