"""The workbench, which shows a graph, its augmentation, timings and predictions in tabs that share one selection."""

from collections.abc import Callable, Sequence
from functools import partial
from operator import attrgetter
from typing import Any, TypedDict

import ipywidgets
import traitlets

from tfexplore.augment.pipeline import Pipeline
from tfexplore.augment.trace import Trace
from tfexplore.errors import unknown_name
from tfexplore.files import PathLike
from tfexplore.graph.graph import Graph
from tfexplore.prediction.predictions import Predictions
from tfexplore.samples.sequence import Samples
from tfexplore.timing.pairing import Pairing, paired
from tfexplore.timing.profile import Profile, with_distinct_names
from tfexplore.viewers.augment.stepper import Stepper
from tfexplore.viewers.base import Viewer, action
from tfexplore.viewers.graph.overlays import overlays_of
from tfexplore.viewers.graph.viewer import GraphViewer
from tfexplore.viewers.prediction.viewer import PredictionViewer
from tfexplore.viewers.previews import Section, render
from tfexplore.viewers.timing.timings import TimingsViewer


class TabNote(TypedDict):
    text: str
    isWarning: bool


class Tabs(TypedDict):
    titles: list[tuple[str, str]]  # each tab's title and label
    chosen: str
    notes: list[TabNote]


class Workbench(Viewer):
    """Several viewers in tabs.

    `selection` is the name of the selected node. `workbench[title]` returns a tab's viewer, which is created on first
    use.
    """

    script = "workbench"
    pieces = ("tabs",)

    selection = traitlets.Unicode(None, allow_none=True)

    def __init__(
        self,
        graphs: list[Graph],
        pipelines: list[Pipeline],
        profiles: list[Profile],
        samples: Samples,
        predictions: Predictions | None = None,
        model: Graph | None = None,
    ) -> None:
        self._container = ipywidgets.VBox()
        super().__init__(self._container)
        graphs = graphs or [pipeline.graph for pipeline in pipelines[:1]]
        self.graph = graphs[0]
        self._pairings = [paired(profile, graphs) for profile in with_distinct_names(profiles)]
        self._labels: dict[str, str] = {}
        self._factories: dict[str, Callable[[], Viewer]] = {}
        self._viewers: dict[str, Viewer] = {}
        self._selected: list[str] = []
        self._function: str | None = None
        self._is_syncing = False
        graph_tabs = self._add_tabs("Graph", graphs, partial(self._graph_viewer, samples=samples), attrgetter("name"))
        title = "Augmentation" if any(pipeline.is_random for pipeline in pipelines) else "Preprocessing"
        make_stepper = partial(Stepper, samples=samples, model=model)
        self._stepper_tabs = self._add_tabs(title, pipelines, make_stepper, attrgetter("graph.name"))
        timing_tabs = self._add_tabs(
            "Timings", self._pairings, lambda each: TimingsViewer(each.profile, each.link), attrgetter("profile.name")
        )
        self._notes = dict(zip(timing_tabs, ([each] for each in self._pairings), strict=True))
        self._notes |= {title: self._pairings_of(graph) for title, graph in zip(graph_tabs, graphs, strict=True)}
        predicted = [] if predictions is None else [predictions]
        prediction_tabs = self._add_tabs("Predictions", predicted, partial(PredictionViewer, probe=self._show_graph))
        self._previewed = graph_tabs + timing_tabs + prediction_tabs  # A preview of a stepper would start TensorFlow.
        self.show_tab((prediction_tabs or graph_tabs)[0])

    @property
    def titles(self) -> list[str]:
        """The titles of the tabs."""
        return list(self._factories)

    @property
    def trace(self) -> Trace | None:
        """The run that the first stepper shows, or None if there is no stepper."""
        return self[self._stepper_tabs[0]].trace if self._stepper_tabs else None

    @property
    def pipeline(self) -> Pipeline | None:
        """The pipeline of the first stepper, with any edits, or None if there is no stepper."""
        return self[self._stepper_tabs[0]].pipeline if self._stepper_tabs else None

    @property
    def step(self) -> int | None:
        """The index of the step that the first stepper shows, or None if there is no stepper."""
        return self[self._stepper_tabs[0]].step if self._stepper_tabs else None

    @step.setter
    def step(self, index: int) -> None:
        self[self._stepper_tabs[0]].step = index

    def svg(self) -> str:
        """Return the current view of the first graph as SVG."""
        return str(self[self.titles[0]].svg())

    def save_svg(self, path: PathLike) -> None:
        """Write the current view of the first graph to an SVG file."""
        self[self.titles[0]].save_svg(path)

    def __getitem__(self, title: str) -> Any:
        if title not in self._factories:
            raise unknown_name("tab", title, self._factories)
        if title not in self._viewers:
            viewer = self._viewers[title] = self._factories[title]()
            if self._selected:
                viewer.follow(self._selected, self._function)
            viewer.on_select = partial(self._sync_selection, viewer)
        return self._viewers[title]

    def parts(self) -> list[ipywidgets.Widget]:
        return [*super().parts(), *self._viewers.values()]

    def description(self) -> str:
        return f"Workbench: {', '.join(self.titles)}"

    def preview(self) -> str:
        titles = dict.fromkeys([self._chosen, *self._previewed])
        return "".join(self._static_notes(title, self._labels[title]) + self[title].preview() for title in titles)

    def sections(self) -> list[Section]:
        sections = ((title, section) for title in self.titles for section in self[title].sections())
        return [section._replace(html=self._static_notes(title) + section.html) for title, section in sections]

    def _static_notes(self, title: str, heading: str = "") -> str:
        return render("tab", heading=heading, notes=[each.note for each in self._notes.get(title, [])])

    @action
    def show_tab(self, title: str) -> None:
        self._container.children, self._chosen = [self[title]], title
        notes = [TabNote(text=each.note, isWarning=each.graph is None) for each in self._notes.get(title, [])]
        self.publish(tabs=Tabs(titles=list(self._labels.items()), chosen=title, notes=notes))

    @traitlets.observe("selection")
    def _on_selection_change(self, change: Any) -> None:
        if not self._is_syncing:
            self._sync_selection(None, [self.graph[change["new"]].name] if change["new"] else [], None)

    def _sync_selection(self, origin: Viewer | None, nodes: list[str], function: str | None) -> None:
        """Show a selection in every tab except the one where it was made."""
        if self._is_syncing:  # A tab is only reporting the selection that it was just given.
            return
        self._is_syncing = True
        try:
            self._selected, self._function = nodes, function
            self.selection = nodes[0] if nodes else None
            for viewer in self._viewers.values():
                if viewer is not origin:
                    viewer.follow(nodes, function)
        finally:
            self._is_syncing = False

    def _show_graph(self) -> GraphViewer:
        self.show_tab(self.titles[0])
        viewer: GraphViewer = self[self.titles[0]]
        return viewer

    def _pairings_of(self, graph: Graph) -> list[Pairing]:
        """Return the first profile that measured this graph, or else the profiles that belong to no graph."""
        own = [each for each in self._pairings if each.graph is graph]
        return own[:1] or [each for each in self._pairings if each.graph is None]

    def _graph_viewer(self, graph: Graph, samples: Samples) -> GraphViewer:
        for each in self._pairings:
            if each.link and each.graph is graph:
                return GraphViewer(graph, overlays_of(each.link), samples, each.link.main_part)
        return GraphViewer(graph, samples=samples)

    def _add_tabs(
        self, title: str, items: Sequence[Any], make: Callable[[Any], Viewer], name_of: Callable[[Any], str] = str
    ) -> list[str]:
        """Add a tab for each item. If there are several, their titles are numbered and their labels name the files."""
        titles = [title] if len(items) == 1 else [f"{title} {number + 1}" for number in range(len(items))]
        for each, item in zip(titles, items, strict=True):
            self._factories[each] = partial(make, item)
            self._labels[each] = f"{each}: {name_of(item)}" if items[1:] else each
        return titles
