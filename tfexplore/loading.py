"""Tells what each path or object is, and loads it."""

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
from tfexplore.files import Source, files_beside, glob_matches, is_folder, read_source, read_start
from tfexplore.graph.graph import Graph, load_graph
from tfexplore.graph.readers import NoGraphError, is_live
from tfexplore.samples.readers import is_data_set, load_samples, tfrecord
from tfexplore.samples.sample import Sample
from tfexplore.samples.sequence import Samples
from tfexplore.timing.profile import Profile
from tfexplore.timing.readers import captures_in, load_profile, main_run, read_profiles
from tfexplore.timing.runs import load_profiles

_FORMS = (
    "A text graph has `node {` blocks. A table of timings needs its header line, with an `avg ms` column and a "
    "`node type` or `name` column."
)


class LoadedSources:
    """What the user brought, sorted by what each thing is."""

    def __init__(self, things: Iterable[object]) -> None:
        self.graphs: list[Graph] = []
        self.pipelines: list[Pipeline] = []
        self.profiles: list[Profile] = []
        self.images: list[Any] = []
        self._add(list(things))

    def samples(self, given: object) -> Samples:
        """Those given, else the images among the sources, else the bundled photographs."""
        return load_samples((self.images or examples.boxes) if given is None else given)

    def _add(self, thing: Any) -> None:
        match thing:
            case Graph():
                self.graphs.append(thing)
            case Pipeline():
                self.pipelines.append(thing)
            case Profile():
                self.profiles.append(thing)
            case Sample() | Samples() | Image.Image() | np.ndarray():
                self.images.append(thing)
            case Trace():
                raise TfExploreError("A Trace has no viewer of its own. View its pipeline, with samples=its image.")
            case list() | tuple():
                for each in thing:
                    self._add(each)
            case _ if hasattr(thing, "SerializeToString") or is_live(thing):
                self._add(load_graph(thing))
            case _ if is_folder(thing):
                self._add(_load_folder(Path(thing).expanduser()))
            case _:
                self._add(glob_matches(thing) or _load_file(thing))


def _load_folder(folder: Path) -> object:
    files = files_beside(folder)
    if 2 * sum(is_log(Source(path.name, read_start(path))) for path in files[:200]) > len(files[:200]):
        return load_profiles(folder)  # although the model that they measured may lie among them
    captures = [load_profile(folder)] if captures_in(folder) else []
    with suppress(NoGraphError):
        return [load_graph(folder), *captures]
    if captures:
        return captures
    if is_data_set(folder):
        return load_samples(folder)
    with suppress(TfExploreError):
        return load_profiles(folder)
    raise TfExploreError(f"The folder {folder} holds no graph, benchmark log or images. Check the path.")


def _load_file(source: object) -> object:
    path = Path(source).expanduser() if isinstance(source, str | os.PathLike) and os.path.isfile(source) else None
    if path and tfrecord.recognises(read_start(path)):
        return load_samples(path)  # which need not fit in memory
    file = read_source(source, "a graph, a pipeline, a profile or an image")
    if is_image(file):
        return Sample(file, name=file.name)
    try:
        return load_graph(file)
    except TfExploreError as error:
        if profiles := read_profiles(file):
            return main_run(profiles)
        if file.path and is_data_set(file.path):
            return load_samples(file.path)
        if is_log(file):
            return load_profile(file)  # which says what is wrong with it
        if isinstance(error, UnknownKindError):
            raise TfExploreError(
                f"{file.name} is no graph, log, trace, image or data set that tfexplore reads. {_FORMS}"
            ) from None
        raise
