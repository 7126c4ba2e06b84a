"""The graph, its augmentation and its timings in tabs, with one selection between them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, TypedDict

import ipywidgets
import traitlets

from tfexplore.augment.loading import find_pipelines
from tfexplore.augment.pipeline import Pipeline
from tfexplore.augment.trace import Trace
from tfexplore.errors import unknown_name
from tfexplore.files import PathLike
from tfexplore.graph.graph import Graph
from tfexplore.samples.sequence import Samples
from tfexplore.timing.linking import Link
from tfexplore.timing.profile import Profile
from tfexplore.viewers.augment.stepper import Stepper
from tfexplore.viewers.base import Viewer, action
from tfexplore.viewers.graph.overlays import overlays_of
from tfexplore.viewers.graph.viewer import GraphViewer
from tfexplore.viewers.timing.timings import TimingsViewer


class TabNote(TypedDict):
    text: str
    isWarning: bool


class Tabs(TypedDict):
    titles: list[str]
    chosen: str
    notes: list[TabNote]


class Workbench(Viewer):
    """`selection` is a node's name. Index by a tab's title for its viewer, which is made when first needed."""

    script = "workbench"
    pieces = ("tabs",)

    selection = traitlets.Unicode(None, allow_none=True)

    def __init__(
        self, graphs: list[Graph], pipelines: list[Pipeline], profiles: list[Profile], samples: Samples
    ) -> None:
        self._holder = ipywidgets.VBox()
        super().__init__(self._holder)
        graphs = graphs or [pipeline.graph for pipeline in pipelines[:1]]
        self.graph = graphs[0]
        self.links = [Link(self.graph, profile) for profile in profiles]
        self._makers: dict[str, Callable[[], Viewer]] = {}
        self._viewers: dict[str, Viewer] = {}
        self._selected: list[str] = []
        self._function: str | None = None
        self._is_spreading = False
        graph_tabs = self._add_tabs("Graph", graphs, partial(self._graph_viewer, samples=samples))
        pipelines = pipelines or find_pipelines(self.graph)[:1]
        title = "Augmentation" if any(pipeline.is_random for pipeline in pipelines) else "Preprocessing"
        self._stepper_tabs = self._add_tabs(title, pipelines, partial(Stepper, samples=samples))
        timing_tabs = self._add_tabs("Timings", self.links, lambda link: TimingsViewer(link.profile, link))
        self._previewed = graph_tabs + timing_tabs  # a stepper's picture would start TensorFlow
        self.show_tab(self.titles[0])

    @property
    def titles(self) -> list[str]:
        """The titles of the tabs."""
        return list(self._makers)

    @property
    def trace(self) -> Trace | None:
        """The run that the first stepper shows, if there is a stepper."""
        return self[self._stepper_tabs[0]].trace if self._stepper_tabs else None

    def svg(self) -> str:
        """The first graph's picture as it stands."""
        return str(self[self.titles[0]].svg())

    def save_svg(self, path: PathLike) -> None:
        """Write that picture to `path`."""
        self[self.titles[0]].save_svg(path)

    def __getitem__(self, title: str) -> Any:
        if title not in self._makers:
            raise unknown_name("tab", title, self._makers)
        if title not in self._viewers:
            viewer = self._viewers[title] = self._makers[title]()
            if self._selected:
                viewer.follow(self._selected, self._function)
            viewer.on_select = partial(self._spread, viewer)
        return self._viewers[title]

    def parts(self) -> list[ipywidgets.Widget]:
        return [*super().parts(), *self._viewers.values()]

    def description(self) -> str:
        return f"Workbench: {', '.join(self.titles)}"

    def preview(self) -> str:
        return "\n".join(self[title].preview() for title in dict.fromkeys([self._chosen, *self._previewed]))

    @action
    def show_tab(self, title: str) -> None:
        self._holder.children, self._chosen = [self[title]], title
        notes = [TabNote(text=link.note, isWarning=not link.is_same_model) for link in self.links[:1]]
        self.publish(tabs=Tabs(titles=self.titles, chosen=title, notes=notes))

    @traitlets.observe("selection")
    def _follow_selection(self, change: Any) -> None:
        if not self._is_spreading:
            self._spread(None, [self.graph[change["new"]].name] if change["new"] else [], None)

    def _spread(self, origin: Viewer | None, nodes: list[str], function: str | None) -> None:
        if self._is_spreading:
            return
        with self._spreading():
            self._selected, self._function = nodes, function
            self.selection = nodes[0] if nodes else None
            for viewer in self._viewers.values():
                if viewer is not origin:
                    viewer.follow(nodes, function)

    @contextmanager
    def _spreading(self) -> Iterator[None]:
        """While the tabs follow a selection, their own reports of it are echoes."""
        self._is_spreading = True
        try:
            yield
        finally:
            self._is_spreading = False

    def _graph_viewer(self, graph: Graph, samples: Samples) -> GraphViewer:
        if graph is self.graph and self.links and (link := self.links[0]).is_same_model:
            return GraphViewer(graph, overlays_of(link), samples, link.main_part)
        return GraphViewer(graph, samples=samples)

    def _add_tabs(self, title: str, things: Sequence[Any], make: Callable[[Any], Viewer]) -> list[str]:
        titles = [title] if len(things) == 1 else [f"{title} {number + 1}" for number in range(len(things))]
        self._makers |= {each: partial(make, thing) for each, thing in zip(titles, things, strict=True)}
        return titles
