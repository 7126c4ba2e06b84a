"""Tells what a path or an object is, and opens the right viewer on it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from PIL import Image

from tfexplore.augment.audit.audit import Audit
from tfexplore.augment.pipeline import Pipeline, find_pipelines
from tfexplore.augment.sample import Sample
from tfexplore.augment.samples import load_samples
from tfexplore.augment.samples.lazy import Samples
from tfexplore.bundled import examples
from tfexplore.errors import TfExploreError
from tfexplore.files import read_source
from tfexplore.graph.diff import GraphDiff
from tfexplore.graph.graph import Graph
from tfexplore.graph.readers import is_folder, is_live, load_graph
from tfexplore.mistaken import is_image
from tfexplore.timing.comparison import Comparison
from tfexplore.timing.profile import Profile
from tfexplore.timing.readers import main_run, read_profiles
from tfexplore.timing.runs import Profiles
from tfexplore.viewers.audit import AuditViewer
from tfexplore.viewers.comparison import ComparisonViewer, TrendViewer
from tfexplore.viewers.diff import DiffViewer
from tfexplore.viewers.graph import GraphViewer
from tfexplore.viewers.start import StartPage
from tfexplore.viewers.stepper import Stepper
from tfexplore.viewers.timings import TimingsViewer
from tfexplore.viewers.workbench import Workbench

_OWN_VIEWERS: dict[type, Any] = {
    Audit: AuditViewer,
    Comparison: ComparisonViewer,
    Profiles: TrendViewer,
    GraphDiff: DiffViewer,
}


@dataclass
class Materials:
    """What the user brought, loaded and sorted by kind."""

    graphs: list[Graph] = field(default_factory=list)
    pipelines: list[Pipeline] = field(default_factory=list)
    profiles: list[Profile] = field(default_factory=list)
    images: list[Any] = field(default_factory=list)

    def add(self, thing: Any) -> None:
        match thing:
            case Graph():
                self.graphs.append(thing)
            case Pipeline():
                self.pipelines.append(thing)
            case Profile():
                self.profiles.append(thing)
            case Sample() | Samples() | Image.Image() | np.ndarray():
                self.images.append(thing)
            case _ if hasattr(thing, "SerializeToString") or is_live(thing) or is_folder(thing):
                self.graphs.append(load_graph(thing))
            case _:
                self.add(_load_file(thing))

    def samples(self, given: object) -> Samples:
        return load_samples((self.images or examples.boxes) if given is None else given)


def _load_file(source: object) -> Graph | Profile | Sample:
    file = read_source(source)
    if is_image(file):
        return Sample(file, name=file.name)
    try:
        return load_graph(file)
    except TfExploreError:
        if profiles := read_profiles(file):
            return main_run(profiles)
        raise


def has_own_viewer(thing: object) -> bool:
    return type(thing) in _OWN_VIEWERS


def gather(things: Sequence[object]) -> Materials:
    materials = Materials()
    for thing in things:
        materials.add(thing)
    return materials


def view(*things: object, samples: object = None) -> Any:
    """The right viewer for graphs, pipelines, profiles, images or their paths. Several open together, in tabs."""
    if not things:
        return StartPage(view)
    if len(things) == 1 and has_own_viewer(things[0]):
        return _OWN_VIEWERS[type(things[0])](things[0])
    found = gather(things)
    has_images = samples is not None or bool(found.images)
    match found.graphs, found.pipelines, found.profiles:
        case [], [], []:
            raise TfExploreError("There is nothing to view. Give a graph, a pipeline or a benchmark log.")
        case [graph], [], []:
            if has_images and (pipelines := find_pipelines(graph)):
                return Stepper(pipelines[0], found.samples(samples))
            return GraphViewer(graph, samples=found.samples(samples))
        case [], [pipeline], []:
            return Stepper(pipeline, found.samples(samples))
        case [], [], [profile]:
            return TimingsViewer(profile)
        case [], [], [before, after]:
            return ComparisonViewer(Comparison(before, after))
        case [], [], profiles:
            return TrendViewer(Profiles(profiles))
    return Workbench(found.graphs, found.pipelines, found.profiles, found.samples(samples))
