"""Reads a YOLO data.yaml, and finds its splits as Ultralytics does."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from tfexplore.errors import TfExploreError
from tfexplore.files import decode, file_names_in, read_source, read_start
from tfexplore.samples.keypoint_formats import flip_indices_of

_SPLITS = ("train", "val", "test")
_SUFFIXES = (".yaml", ".yml")


class Config(NamedTuple):
    file: Path
    root: Path
    splits: dict[str, list[Path]]  # The folders, or lists of images, that exist.
    missing: list[str]  # The paths of those that do not.
    names: dict[int, str]
    keypoint_shape: tuple[int, int] | None
    flip_indices: tuple[int, ...]

    @property
    def sources(self) -> list[Path]:
        """The folders and lists to read. A file without splits describes its root."""
        named = [path for paths in self.splits.values() for path in paths]
        return list(dict.fromkeys(named if named or self.missing else [self.root]))

    def covers(self, image: Path) -> bool:
        return any(image.is_relative_to(path if path.is_dir() else self.root) for path in self.sources)


def recognises(start: bytes) -> bool:
    return bool(re.search(r"""^\s*["']?(names|train|val|nc)["']? *:""", decode(start), re.MULTILINE))


def configs_in(folders: Iterable[Path], strict: bool = True) -> Iterator[Config]:
    """Yield the configurations in these folders that name classes. Unless `strict`, invalid ones are skipped."""
    for file in (
        folder / name for folder in folders for name in file_names_in(folder) if name.lower().endswith(_SUFFIXES)
    ):
        with nullcontext() if strict else suppress(TfExploreError):
            if re.search(r"^names *:", decode(read_start(file)), re.MULTILINE):
                yield read_config(file)


def read_config(file: Path) -> Config:
    try:
        settings = yaml.safe_load(read_source(file).text)
        listed = settings.get("names") or []
        pairs = (
            listed.items() if isinstance(listed, dict) else enumerate([listed] if isinstance(listed, str) else listed)
        )
        names = {int(label): str(name) for label, name in pairs}
        count, values = map(int, settings.get("kpt_shape") or (0, 2))
        if values not in (2, 3):
            raise ValueError("kpt_shape must end in 2 or 3")
        point_names = settings.get("kpt_names") or []
        point_names = next(iter(point_names.values())) if isinstance(point_names, dict) else point_names
        flip_indices = tuple(map(int, settings.get("flip_idx") or flip_indices_of(point_names)))
        if flip_indices and count and sorted(flip_indices) != list(range(len(flip_indices)))[:count]:
            raise ValueError("flip_idx must list the index of each keypoint once")
    except (yaml.YAMLError, RecursionError, AttributeError, TypeError, ValueError) as error:
        reason = " ".join(str(error).replace('in "<unicode string>", ', "at ").split())[:200]
        raise TfExploreError(f"{file.name} is not a valid YOLO data file: {reason}. Correct the file.") from None
    file = Path(os.path.abspath(file))
    written = {split: _as_paths(settings.get(split)) for split in _SPLITS}
    roots = list(_possible_roots(file, next(iter(_as_paths(settings.get("path"))), "")))
    root = next(
        (root for root in roots if any(_find(root, path) for paths in written.values() for path in paths)), roots[0]
    )
    splits = {split: list(filter(None, (_find(root, path) for path in paths))) for split, paths in written.items()}
    missing = [os.path.normpath(root / path) for paths in written.values() for path in paths if not _find(root, path)]
    found = {split: paths for split, paths in splits.items() if paths}
    return Config(file, root, found, missing, names, (count, values) if count else None, flip_indices)


def _as_paths(value: Any) -> list[str]:
    values = value if isinstance(value, list) else [value]
    return [os.path.expanduser(str(each).strip().replace("\\", "/")) for each in values if each]


def _possible_roots(file: Path, path: str) -> Iterator[Path]:
    """Yield the places that `path` may mean. The last is for a data set that was copied from another machine."""
    bases = (file.parent, Path.cwd(), file.parent / "datasets", file.parent.parent / "datasets") if path else ()
    yield from (Path(os.path.normpath(base / path)) for base in bases if os.path.isdir(base / path))
    yield file.parent


def _find(root: Path, path: str) -> Path | None:
    """Roboflow writes ../train/images for a folder that is beside the file."""
    return next(
        (
            Path(os.path.normpath(root / each))
            for each in (path, path.removeprefix("../"))
            if os.path.exists(root / each)
        ),
        None,
    )


def listed_images(listing: Path, root: Path) -> list[Path]:
    """Return the images in a text file that has one path on each line."""
    paths = _as_paths(read_source(listing).text.splitlines())
    base = next(
        (base for base in (listing.parent, root, Path.cwd()) if os.path.exists(base / paths[0])), listing.parent
    )
    return [Path(os.path.normpath(base / path)) for path in paths if path]
