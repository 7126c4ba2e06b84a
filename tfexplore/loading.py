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
from tfexplore.timing.profile import Profile
from tfexplore.timing.readers import captures_in, load_profile, main_run, read_profiles
from tfexplore.timing.runs import load_profiles

_MAX_INSPECTED_FILES = 200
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
        self._add(list(items))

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
                self._add(_load_folder(Path(item).expanduser()))
            case _:
                self._add(glob_matches(item) or _load_file(item))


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
