"""Reads images that have no annotation files. They may have a folder of masks, or be labelled by their folder."""

import re
from collections import defaultdict
from functools import partial
from pathlib import Path

from tfexplore.files import plain_name
from tfexplore.samples.sample import Sample
from tfexplore.samples.sequence import LazySample, Samples

_MASK_FOLDER = re.compile(r"(?i).*(mask|trimap|segmentation|annotation).*|labels?|gt")
_SPLIT = re.compile(r"(?i)(train(ing)?|val(id(ation)?)?|test(ing)?|eval|dev)[\W_\d]*")
_GENERIC = re.compile(r"(?i)((jpeg)?images?|imgs?|photos?|data)[\W_\d]*")


def read(files: list[Path], folder: Path) -> Samples:
    images, masks = _pair_with_masks([path.relative_to(folder) for path in files])
    class_folders = _class_folders({path.parent for path in images})
    classes = {each.name for each in class_folders}
    has_classes = len(classes) > 1
    root, entries = folder.resolve(), []
    class_names = {name: name for name in sorted(classes)} if has_classes else {}
    for path in images:
        label = path.parent.name if has_classes and path.parent in class_folders else None
        mask = root / masks[path] if path in masks else None
        name = path.as_posix()
        entries.append(LazySample(name, partial(_sample, root / path, label, mask, name, class_names)))
    remarks = [f"The images in {mask.parent}/ were read as masks." for mask in masks.values()]
    return Samples(entries, remarks)


def _class_folders(folders: set[Path]) -> set[Path]:
    """Return the folders whose names are classes. One named train or dev is a class if the folders beside it are."""
    siblings = defaultdict(set)
    for each in (each for folder in folders for each in (folder, *folder.parents) if each.name):
        siblings[each.parent].add(each)
    return folders & {folder for beside in siblings.values() for folder in _classes_among(beside)}


def _classes_among(siblings: set[Path]) -> set[Path]:
    splits, generic = ({each for each in siblings if pattern.fullmatch(each.name)} for pattern in (_SPLIT, _GENERIC))
    structure = splits | generic
    is_structure = len(siblings) == 1 or ((generic or len(splits) > 1) and len(structure) >= len(siblings) / 2)
    return siblings - structure if is_structure else siblings


def _sample(image: Path, label: str | None, mask: Path | None, name: str, class_names: dict[str, str]) -> Sample:
    """Return a sample that lists all the classes, so that their order is known even in a subset of the samples."""
    return Sample(image, labels=label, masks=mask, name=name).altered(class_names=class_names)


def _pair_with_masks(files: list[Path]) -> tuple[list[Path], dict[Path, Path]]:
    """Return the images that are not masks, and the mask of each image that has one."""
    candidates = {path for path in files if any(map(_MASK_FOLDER.fullmatch, path.parent.parts))}
    by_key = {_pairing_key(path): path for path in candidates}
    images = [path for path in files if path not in candidates]
    masks = {path: by_key[_pairing_key(path)] for path in images if _pairing_key(path) in by_key}
    # If the files do not pair up, then folder names such as with_mask and without_mask are classes.
    return (images, masks) if masks and len(by_key) == len(candidates) else (files, {})


def _pairing_key(path: Path) -> tuple[str, ...]:
    """Return a key that is the same for an image and its mask, such as images/train/1.jpg and masks/train/1.png."""
    splits = re.findall(r"train|val|test", path.parent.as_posix().lower())
    return (*splits, Path(plain_name(path)).stem.removesuffix("_mask"))
