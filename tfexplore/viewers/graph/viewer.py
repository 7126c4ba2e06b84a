"""The graph viewer."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
import traitlets

from tfexplore.drawing.colouring import COLOURINGS, Amounts, Colourings
from tfexplore.drawing.folding import WEIGHTS, Folding, hidden_at_first
from tfexplore.drawing.hierarchy import Box
from tfexplore.drawing.scene import Scene
from tfexplore.drawing.svg import Drawing
from tfexplore.errors import unknown_name
from tfexplore.files import PathLike, Source, write_atomically
from tfexplore.graph.analysis.layers import group_output
from tfexplore.graph.analysis.roles import AUXILIARY_ROLES
from tfexplore.graph.analysis.variables import weight_titles
from tfexplore.graph.calls import main_part
from tfexplore.graph.graph import Graph
from tfexplore.runtime.inputs.preprocessing import Preprocessing
from tfexplore.runtime.shape_inference import infer_shapes
from tfexplore.samples.sample import Sample
from tfexplore.samples.sequence import Samples
from tfexplore.utils.garbage import pausing_collection
from tfexplore.viewers.base import Viewer, action
from tfexplore.viewers.graph import inputs, inspector
from tfexplore.viewers.graph.probing import Probing
from tfexplore.viewers.graph.search import search_hits
from tfexplore.viewers.graph.state import Controls, Details, GraphPicture, Hits, Marks
from tfexplore.viewers.previews import Section, data_uri, render

_MAX_VISIBLE_BOXES = 90  # If more boxes than this would be visible, opening one box closes the others.
_HITS_PER_PAGE = 60


class GraphViewer(Viewer):
    """An interactive view of a graph, which starts with a folded overview.

    `selection` is the name of the selected node. Set it to go to a node.
    """

    script, heading = "graph", "Graph"
    pieces = ("picture", "controls", "form", "marks", "details", "hits", "prediction")

    selection = traitlets.Unicode(None, allow_none=True)

    shown: Graph
    _opened: set[Box]
    _picked: Box | None

    @pausing_collection()
    def __init__(
        self,
        graph: Graph,
        overlays: Colourings | None = None,
        samples: Samples | None = None,
        first: Graph | None = None,
    ) -> None:
        """Create the viewer.

        Args:
            graph: The graph to show.
            overlays: Extra colour schemes. The first one is selected initially.
            samples: The images to offer for probing.
            first: The graph or function to show first. The default is the one that contains the model's layers.
        """
        super().__init__()
        self.graph = graph
        self.colourings = {**(overlays or {}), **COLOURINGS}
        first = self._model_part = first or main_part(graph)
        has_roles = bool(first.role_column.counts().keys() - {"input", "model", "initializer", "saver"})
        self._colour = next(iter(overlays or ["role" if has_roles else "op kind"]))
        self._probing = self._make_probing(samples or Samples([]))
        self._original = graph  # Shape inference always starts from this graph.
        self._hidden = hidden_at_first(graph) | hidden_at_first(first)
        self._tracing: str | None = None
        self._highlighted: list[str] = []
        self.publish(form=inputs.input_form(graph))
        self._show(first, about=graph if len(graph) else first)

    def description(self) -> str:
        return f"Graph viewer: {self.graph!r}"

    def preview(self) -> str:
        picture = data_uri(self.svg().encode(), "image/svg+xml")
        panel = self.panel
        card = self._probing.static_card()
        return render("graph", name=self.graph.name, picture=picture, hits=panel.hits, card=card, details=panel.details)

    def sections(self) -> list[Section]:
        return [Section(f"{self.heading}: {self.graph.name}", self.preview())]

    def svg(self) -> str:
        """Return the current drawing as SVG, with its legend."""
        return self._drawing.svg(self._legend)

    def save_svg(self, path: PathLike) -> None:
        """Write the current drawing to `path` as SVG."""
        write_atomically(path, self.svg())

    @action
    def download(self) -> None:
        self.offer_download(f"{self.shown.name}.svg", self.svg(), "image/svg+xml")

    @action
    def step_into(self, function: str | None) -> None:
        """Show a library function, or the top-level graph if `function` is None."""
        if function and function not in self.graph.functions:
            raise unknown_name("function", function, self.graph.functions)
        self.selection = None
        self._show(self.graph.functions[function] if function else self.graph)

    @action
    def select(self, name: str, function: str | None = None) -> None:
        """Open the scopes around a node, a layer or a weight, centre it and inspect it."""
        weights = {title: weight for weight, title in weight_titles(self._model_part).items()}
        is_at_top_level = self.shown is self.graph and name in self.graph
        if name in weights and not is_at_top_level:  # It is shown at its layer, not where a SavedModel stores it.
            name, function = weights[name], self._model_part.function_name
        if (function or self.graph.name) != self.shown.name:
            self.step_into(function)
        if name not in self.shown and (box := self._folding.box_of_scope(name)):
            self._open(box.parent or box)
            self.pick(box.key)
            self._draw(focus=box)
            return
        self.selection = name
        self._reveal(name)

    @action
    def pick(self, key: str | None) -> None:
        box = self._folding.boxes.get(key or "")
        self._picked = box  # This is set before the selection, so that the observer does not move the view.
        self._highlighted = []
        self.selection = box.name if box and box.is_node else None
        self._mark()
        if box and not box.is_node:
            self._announce(self._folding.contents(box))

    @action
    def toggle(self, key: str) -> None:
        box = self._folding.boxes[key]
        if box in self._opened:
            self._opened = {other for other in self._opened if box not in other.lineage()}
        elif not box.is_node:
            self._open(box)
        elif calls := self.shown[box.name].calls:
            self.step_into(calls[0])
            return
        self.pick(key)
        self._draw(focus=box)

    @action
    def close_to(self, key: str) -> None:
        """Close all the boxes except this one and those that enclose it."""
        box = self._folding.boxes[key]
        self._opened = set(box.lineage())
        self.pick(key if box.parent else None)
        self._draw(focus=box)

    @action
    def show_role(self, role: str, shown: bool = True) -> None:
        self._hidden = self._hidden - {role} if shown else self._hidden | {role}
        self._refold()
        self._draw(focus=self._picked)

    @action
    def colour_by(self, what: str) -> None:
        if what not in self.colourings:
            raise unknown_name("colouring", what, self.colourings)
        self._colour = what
        self._draw()

    @action
    def trace(self, direction: str | None) -> None:
        """Dim the boxes that are not "upstream" or "downstream" of the selection. None turns this off."""
        self._tracing = direction
        self._mark()

    @action
    def search(self, pattern: str, page: int = 0) -> None:
        hits = None
        if (found := self.matches(pattern)) is not None:
            start = page * _HITS_PER_PAGE
            rows = found[["name", "op", "function"]].iloc[start : start + _HITS_PER_PAGE].fillna("")
            hits = Hits(rows=rows.to_numpy().tolist(), count=len(found), page=page, size=_HITS_PER_PAGE)
        self.publish(hits=hits)

    @action
    def select_first_hit(self, pattern: str) -> None:
        if (found := self.matches(pattern)) is not None and len(found):
            self.select(found["name"].iloc[0], found["function"].fillna("").iloc[0] or None)

    def matches(self, pattern: str) -> pd.DataFrame | None:
        """Return the layers, weights and nodes that match a pattern, or None if it is empty."""
        return search_hits(self.graph, self._model_part, pattern) if pattern else None

    @action
    def probe_with(self, index: int | None) -> None:
        self._probing.choose(index)
        self._draw()

    @action
    def preprocess_with(self, name: str) -> None:
        """Choose the probe's preprocessing by name. An empty name has it inferred."""
        self._probing.choose_preprocessing(name)
        self._draw()

    def probe_sample(self, index: int, preprocessing: Preprocessing) -> None:
        self._probing.configure(index, self._probing.feeds, preprocessing)
        self._draw()

    @action
    def upload(self, name: str, content: bytes) -> None:
        self.probe_with(self._probing.choices.add(Sample(Source(name, content), name=name)))

    @action
    def feed(self, values: Mapping[str, str]) -> None:
        """Set the probe's inputs other than the image, from the text that the user typed."""
        self._probing.configure(self._probing.chosen, inputs.parse_values(values), self._probing.preprocessing)
        self._draw()

    @action
    def infer_shapes(self, sizes: Mapping[str, str]) -> None:
        """Infer the shapes with TensorFlow, using the input shapes that the user typed."""
        self.graph = infer_shapes(self._original, inputs.parse_shapes(sizes))
        self.shown = self.graph.functions[self.shown.name] if self.shown.is_function else self.graph
        self._overview = inspector.graph_details(self.graph)
        self._refold()
        self._draw()

    @action
    def find_first_nan(self) -> None:
        if self._probing.probe and (name := self._probing.probe.first_nan()):
            self.select(name)
        else:
            note = "No node outputs NaN for this image. Nodes inside branches and loops were not checked."
            self.publish(details=Details(title="No NaN found", facts=[], notes=[note]))

    def follow(self, nodes: list[str], function: str | None) -> None:
        part = self.graph.functions.get(function or "", self.graph)
        if present := [part[name].name for name in nodes if name in part]:
            self.select(present[0], function if part is not self.graph else None)
            self._highlighted = present if present[1:] else []
            self._mark()
        else:
            self.pick(None)

    @traitlets.validate("selection")
    def _check_selection(self, proposal: Any) -> str | None:
        name = proposal["value"]
        if name is None or name in self.shown.by_name:
            return name  # type: ignore[no-any-return]
        holder = next((part for part in self.graph.parts if name in part), self.shown)
        node = holder[name]
        if holder is not self.shown:
            self._show(holder)
        return node.name

    @traitlets.observe("selection")
    def _follow_selection(self, change: Any) -> None:
        picked = self._picked.name if self._picked and self._picked.is_node else None
        if change["new"] and change["new"] != picked:
            self._reveal(change["new"])
        elif picked and not change["new"]:
            self.pick(None)
        self._announce([change["new"]] if change["new"] else [])

    def _make_probing(self, samples: Samples) -> Probing:
        return Probing(self.graph, samples)

    def _function_title(self, name: str) -> str:
        return "Model" if name == self._model_part.function_name else name

    def _announce(self, nodes: list[str]) -> None:
        self.on_select(nodes, self.shown.function_name)

    def _show(self, graph: Graph, about: Graph | None = None) -> None:
        self.shown = graph
        self._folding = Folding(graph, self._hidden)
        self._overview = inspector.graph_details(about or graph)
        self._opened = self._folding.open_at_first()
        self._picked, self._highlighted = None, []
        self._draw(focus=self._folding.root)

    def _refold(self) -> None:
        """Fold the graph again, and keep the same boxes open and selected if they still exist."""
        self._folding = folding = Folding(self.shown, self._hidden)
        kept = filter(None, map(folding.counterpart, self._opened))
        self._opened = {around for box in kept for around in box.lineage()}
        self._picked = self._picked and folding.counterpart(self._picked)
        if self._picked and self._picked.parent:
            self._open(self._picked.parent)

    def _open(self, box: Box) -> None:
        self._opened |= set(box.lineage())
        if sum(len(self._folding.children(opened)) for opened in self._opened) > _MAX_VISIBLE_BOXES:
            self._opened = set(box.lineage())

    def _reveal(self, name: str) -> None:
        drawn = self._folding.drawn_as(self.shown[name].name)
        if not self._folding.is_shown(drawn):
            self._hidden.discard(self._folding.switch_for(drawn))
            self._refold()
        box = self._folding.box_of(drawn)
        if box is self._picked and box and name == drawn and self.panel.picture["focus"] == box.key:
            return
        self._picked = box
        if box and box.parent:
            self._open(box.parent)
        self._draw(focus=box)

    def _draw(self, focus: Box | None = None) -> None:
        self._scene = Scene(self._folding, self._opened)
        self._colouring = self.colourings[self._colour](self._folding)
        paints, self._legend = self._colouring.paint(self._scene.leaves)
        present = {*self.shown.role_column.counts(), WEIGHTS if self._folding.weights.any() else None}
        controls: Controls = {
            "colours": list(self.colourings),
            "colour": self._colour,
            "legend": self._legend,
            "roles": [(role, role not in self._hidden) for role in (WEIGHTS, *AUXILIARY_ROLES) if role in present],
            "functions": [(name, self._function_title(name)) for name in self.graph.functions],
            "function": self.shown.name if self.shown is not self.graph else "",
            "graph": self.graph.name,
            "probe": self._probing.menu(),
            "preprocessing": self._probing.preprocessing_menu(),
        }
        self._drawing = Drawing(self._scene, paints)
        picture = GraphPicture(svg=self._drawing.svg(), focus=focus.key if focus else None)
        self.publish(picture=picture, controls=controls, prediction=self._probing.prediction)
        self._mark()

    def _mark(self) -> None:
        box, wiring = self._picked, self.shown.wiring
        related = self.shown.columns.mask_of(self._highlighted)
        if box and self._tracing:
            edges = wiring.backward if self._tracing == "upstream" else wiring.forward
            related = edges.reach(self.shown.columns.mask_of(box.members))
        lit = [each.key for each in self._scene.boxes_with(related)] or None
        root, *inner = (box or self._folding.root).lineage()
        crumbs = [(root.key, self._function_title(root.label))]
        crumbs += [(around.key, around.label) for around in inner if not around.is_node]
        marks = Marks(picked=box.key if box else None, lit=lit, tracing=self._tracing, crumbs=crumbs)
        self.publish(marks=marks, details=self.details())

    def details(self) -> Details:
        box = self._picked
        if self.selection and self.selection in self.shown:
            node = self.shown[self.selection]
            details, names = inspector.node_details(node, self._folding), [self.selection]
            if "value" not in details and (probed := self._probing.tensor_view(node)):
                details["probed"] = probed
        elif box:
            details, names = inspector.box_details(box, self._folding), []
            output = group_output(self.shown, set(self._folding.contents(box))) if self._probing.probe else None
            if output and (probed := self._probing.tensor_view(self.shown[output.node], output.port)):
                details["probed"] = probed
        else:
            return self._overview
        amounts = self._colouring
        if isinstance(amounts, Amounts) and (total := amounts.total(names or (amounts.nodes_in(box) if box else ()))):
            details["facts"].append((self._colour, amounts.describe(total)))
        return details
