"""Detects what each path or object is, and loads it."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from tfexplore.augment.pipeline import Pipeline
from tfexplore.augment.trace import Trace
from tfexplore.bundled import examples
from tfexplore.errors import TfExploreError
from tfexplore.file_kinds import UnknownKindError, is_image, is_log
from tfexplore.files import decode, files_directly_in, glob_matches, is_folder, read_source, read_start
from tfexplore.graph.graph import Graph, load_graph
from tfexplore.graph.readers import NoGraphError, is_live
from tfexplore.samples.readers import is_data_set, load_samples, tfrecord
from tfexplore.samples.sample import Sample
from tfexplore.samples.sequence import Samples
from tfexplore.timing.comparison import Comparison
from tfexplore.timing.pairing import is_same_capture
from tfexplore.timing.profile import Profile
from tfexplore.timing.readers import captures_in, load_profile, main_run, read_profiles
from tfexplore.timing.runs import load_profiles, order_in_name, run_order

_MAX_INSPECTED_FILES = 200
_GUESSED_ORDER = "Which run came first is a guess from the file names."
_FORMAT_HINT = (
    "A text graph must have `node {` blocks. A table of timings needs its header line, with an `avg ms` column and a "
    "`node type` or `name` column."
)


class LoadedSources:
    """The user's paths and objects, loaded and grouped by kind."""

    def __init__(self, items: Iterable[object]) -> None:
        self.graphs: list[Graph] = []
        self.pipelines: list[Pipeline] = []
        self.profiles: list[Profile] = []
        self.images: list[Any] = []
        self._is_order_guessed = False
        self._add(list(items))

    def comparison(self) -> tuple[Comparison, str]:
        """Return the comparison of the two profiles, and a remark if their order is a guess.

        Names that say "before" and "after" outweigh the order of the arguments, which a shell may have sorted.
        """
        first, second = self.profiles
        if [run.path and order_in_name(run.path) for run in self.profiles] == [1, -1]:
            return Comparison(second, first), _GUESSED_ORDER
        is_guessed = self._is_order_guessed and first.path != second.path
        return Comparison(first, second), _GUESSED_ORDER if is_guessed else ""

    def samples(self, explicit: object) -> Samples:
        """Return the `explicit` samples if there are any, else the loaded images, else the bundled photographs."""
        return load_samples((self.images or examples.boxes) if explicit is None else explicit)

    def _add(self, item: Any) -> None:
        match item:
            case Graph():
                self.graphs.append(item)
            case Pipeline():
                self.pipelines.append(item)
            case Profile():
                if not any(is_same_capture(item, other) for other in self.profiles):
                    self.profiles.append(item)
            case Sample() | Samples() | Image.Image() | np.ndarray():
                self.images.append(item)
            case Trace():
                raise TfExploreError("A Trace cannot be viewed. View its pipeline instead: tx.view(pipeline, image).")
            case list() | tuple():
                for each in item:
                    self._add(each)
            case _ if hasattr(item, "SerializeToString") or is_live(item):
                self._add(load_graph(item))
            case _ if is_folder(item):
                self._add_listed(_load_folder(Path(item).expanduser()))
            case _ if matches := glob_matches(item):
                self._add_listed(matches)
            case _:
                self._add(_load_file(item))

    def _add_listed(self, files: object) -> None:
        """Add the files of a folder or a glob, whose order the user did not choose."""
        start = len(self.profiles)
        self._add(files)
        self.profiles[start:] = sorted(self.profiles[start:], key=lambda run: run_order(run.path or Path()))
        self._is_order_guessed |= len(self.profiles) > start + 1


def _load_folder(folder: Path) -> object:
    files = files_directly_in(folder)[:_MAX_INSPECTED_FILES]
    log_count = sum(is_log(decode(read_start(path))) for path in files)
    if log_count > len(files) / 2:  # Logs are tested first, because their folder may also hold the measured model.
        return load_profiles(folder)
    captures = [load_profile(folder)] if captures_in(folder) else []
    with suppress(NoGraphError):
        return [load_graph(folder), *captures]
    if captures:
        return captures
    if is_data_set(folder):
        return load_samples(folder)
    with suppress(TfExploreError):
        return load_profiles(folder)
    raise TfExploreError(f"The folder {folder} does not contain a graph, a benchmark log or images. Check the path.")


def _load_file(source: object) -> object:
    path = Path(source).expanduser() if isinstance(source, str | os.PathLike) and os.path.isfile(source) else None
    if path and tfrecord.recognises(read_start(path)):
        return load_samples(path)  # TFRecords are read lazily, because they may not fit in memory.
    file = read_source(source, "a graph, a pipeline, a profile or an image")
    if is_image(file.data):
        return Sample(file, name=file.name)
    try:
        return load_graph(file)
    except TfExploreError as error:
        if profiles := read_profiles(file):
            return main_run(profiles)
        if file.path and is_data_set(file.path):
            return load_samples(file.path)
        if is_log(file.head):
            return load_profile(file)  # This raises an error that says what is wrong with the log.
        if isinstance(error, UnknownKindError):
            raise TfExploreError(
                f"{file.name} is not a graph, log, trace, image or data set that tfexplore can read. {_FORMAT_HINT}"
            ) from None
        raise
