"""Several viewers in tabs."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import ipywidgets

from tfexplore.augment.pipeline import Pipeline, find_pipelines
from tfexplore.augment.samples.lazy import Samples
from tfexplore.graph.graph import Graph
from tfexplore.timing.profile import Profile
from tfexplore.viewers.base import Viewer, action
from tfexplore.viewers.graph import GraphViewer
from tfexplore.viewers.stepper import Stepper
from tfexplore.viewers.timings import TimingsViewer


class Workbench(Viewer):
    """Index it by a tab's title for that tab's viewer. Each is made when it is first needed."""

    script = "workbench"
    pieces = ("tabs",)

    def __init__(
        self,
        graphs: list[Graph],
        pipelines: list[Pipeline],
        profiles: list[Profile],
        samples: Samples,
    ) -> None:
        self._holder = ipywidgets.VBox()
        super().__init__(self._holder)
        pipelines = pipelines or [found for graph in graphs for found in find_pipelines(graph)[:1]]
        self._makers: dict[str, Callable[[], Viewer]] = {}
        self._viewers: dict[str, Viewer] = {}
        self._add_tabs("Graph", graphs, GraphViewer)
        self._add_tabs("Augmentation", pipelines, lambda pipeline: Stepper(pipeline, samples))
        self._add_tabs("Timings", profiles, TimingsViewer)
        self.show_tab(self.titles[0])

    @property
    def titles(self) -> list[str]:
        return list(self._makers)

    def __getitem__(self, title: str) -> Any:
        if title not in self._viewers:
            self._viewers[title] = self._makers[title]()
        return self._viewers[title]

    def description(self) -> str:
        return f"Workbench: {', '.join(self.titles)}"

    def preview(self) -> str:
        return "\n".join(self[title].preview() for title in self.titles if not title.startswith("Augmentation"))

    @action
    def show_tab(self, title: str) -> None:
        self._holder.children = [self[title]]
        self.publish(tabs={"titles": self.titles, "chosen": title})

    def _add_tabs(self, title: str, things: Sequence[Any], make: Callable[[Any], Viewer]) -> None:
        for number, thing in enumerate(things, start=1):
            self._makers[title if len(things) == 1 else f"{title} {number}"] = partial(make, thing)
