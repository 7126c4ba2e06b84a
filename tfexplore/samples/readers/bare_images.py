"""Images without annotation files: with masks in a folder of their own, or labelled by the folders they lie in."""

import re
from functools import partial
from pathlib import Path

from tfexplore.files import plain_name
from tfexplore.samples.sample import Sample
from tfexplore.samples.sequence import LazySample, Samples

_MASK_FOLDER = re.compile(r"(?i).*(mask|trimap|segmentation|annotation).*|labels?|gt")
_NO_CLASS = re.compile(
    r"(?i)(train(ing)?|val(id(ation)?)?|test(ing)?|eval|dev|(jpeg)?images?|imgs?|photos?|data)[\W_\d]*"
)


def read(pictures: list[Path], folder: Path) -> Samples:
    photographs, masks = _paired([path.relative_to(folder) for path in pictures])
    classes = {path.parent.name for path in photographs} - {""}
    has_classes = len(classes) > 1 and not any(map(_NO_CLASS.fullmatch, classes))
    root, entries = folder.resolve(), []
    for path in photographs:
        label = path.parent.name if has_classes else ""
        mask = root / masks[path] if path in masks else None
        name = path.as_posix()
        entries.append(LazySample(name, partial(Sample, root / path, labels=label or None, masks=mask, name=name)))
    remarks = [f"The images in {mask.parent}/ are read as masks." for mask in masks.values()]
    return Samples(entries, remarks)


def _paired(pictures: list[Path]) -> tuple[list[Path], dict[Path, Path]]:
    """The photographs, and the mask of each that has one."""
    candidates = {path for path in pictures if any(map(_MASK_FOLDER.fullmatch, path.parent.parts))}
    by_key = {_key(path): path for path in candidates}
    photographs = [path for path in pictures if path not in candidates]
    masks = {path: by_key[_key(path)] for path in photographs if _key(path) in by_key}
    # Folders called with_mask and without_mask are classes.
    return (photographs, masks) if masks and len(by_key) == len(candidates) else (pictures, {})


def _key(path: Path) -> tuple[str, ...]:
    """What an image and its mask share, as images/train/1.jpg and masks/train/1.png do."""
    splits = re.findall(r"train|val|test", path.parent.as_posix().lower())
    return (*splits, Path(plain_name(path)).stem.removesuffix("_mask"))
