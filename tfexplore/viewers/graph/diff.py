"""The diff viewer, which shows two graphs in one drawing and lists their differences beside it."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache, partial
from typing import NamedTuple

import pandas as pd

from tfexplore.drawing.colouring import FAINT, NEUTRAL, Legend, Paint
from tfexplore.drawing.folding import Folding
from tfexplore.drawing.hierarchy import Box
from tfexplore.errors import TfExploreError
from tfexplore.graph.analysis.diff import GraphDiff
from tfexplore.graph.analysis.variables import value_constants, variables_behind
from tfexplore.graph.graph import Graph
from tfexplore.graph.packaging import Packaging
from tfexplore.graph.structure import Structure
from tfexplore.graph.tensors import Array
from tfexplore.samples.sequence import Samples
from tfexplore.viewers.graph.inspector import stored_value, value_details
from tfexplore.viewers.graph.probing import Probing
from tfexplore.viewers.graph.state import Details
from tfexplore.viewers.graph.viewer import GraphViewer

_COLOURS = {"added": "#009E73", "removed": "#D55E00", "changed": "#E69F00"}
_SIGNS = {"added": "+", "removed": "−", "changed": "~"}
_MAX_LISTED_CHANGES = 30


class _Change(NamedTuple):
    name: str
    change: str
    detail: str


class _Changes:
    """The changes that belong to each box of one folding. This is also the diff's colour scheme."""

    def __init__(self, diff: GraphDiff, folding: Folding) -> None:
        self.folding, graph = folding, folding.graph
        self._rows: dict[str, list[_Change]] = defaultdict(list)  # Keyed by function, with "" for the top level.
        for *fields, function in diff.nodes[[*_Change._fields, "function"]].fillna("").to_numpy():
            self._rows[function].append(_Change(*fields))
        self.own = {row.name: row for row in self._rows[graph.function_name or ""]}
        # The values of a weight are stored elsewhere, so their change is moved to the weight that the layer reads.
        holders = value_constants(diff.after)
        stored = {holders.get(row.name, row.name): row for row in self._rows[""] if row.change == "changed"}
        for weight, variable in variables_behind(graph).items():
            if row := stored.get(variable):
                self.own.pop(row.name, None)
                self.own.setdefault(weight, row._replace(name=folding.describer.weight_titles[weight]))
        self._read_by = defaultdict(list)  # A constant has no box, so its change is shown on the node that uses it.
        for name in self.own:
            self._read_by[folding.drawn_as(name)].append(name)

    def within(self, box: Box) -> list[_Change]:
        """Return the changes in a box's nodes, in the constants that they read, and in the functions that they call."""
        graph, contents = self.folding.graph, self.folding.contents(box)
        names = dict.fromkeys([*contents, *(name for member in box.members for name in self._read_by.get(member, ()))])
        callees = {callee for name in set(graph.callers).intersection(contents) for callee in graph[name].calls}
        inner = (row for function in sorted(graph.with_callees(callees)) for row in self._rows.get(function, ()))
        return [*(self.own[name] for name in names if name in self.own), *inner]

    def paint(self, boxes: Sequence[Box]) -> tuple[dict[Box, Paint], Legend]:
        return {box: self._paint(box) for box in boxes}, [*_COLOURS.items(), ("unchanged", NEUTRAL)]

    def _paint(self, box: Box) -> Paint:
        counts = Counter(row.change for row in self.within(box))
        own = {self.own[member].change if member in self.own else None for member in box.members}
        change = own.pop() if len(own) == 1 else None
        remark = " ".join(f"{sign}{counts[name]}" for name, sign in _SIGNS.items() if counts[name])
        return Paint(_COLOURS[change or "changed"], remark, 0.3) if counts else FAINT


class DiffViewer(GraphViewer):
    """A graph viewer that colours the nodes that were added, removed or changed."""

    heading = "Differences"

    def __init__(self, diff: GraphDiff) -> None:
        self.diff = diff
        self._changes_in = lru_cache(1)(partial(_Changes, diff))
        before, after = diff.before.packaging, diff.after.packaging
        signatures = {} if after.format.names_every_tensor else after.signatures
        packaging = Packaging(signatures, weight_names=before.weight_names | after.weight_names)
        union = Graph(diff.union(), f"{diff.before.name} → {diff.after.name}", packaging=packaging)
        super().__init__(union, {"change": self._changes_in})
        self.search("")

    def description(self) -> str:
        return f"Diff viewer: {self.diff!r}"

    def matches(self, pattern: str) -> pd.DataFrame | None:
        """Return the nodes that match a pattern or, if the pattern is empty, all the differences."""
        if pattern:
            return super().matches(pattern)
        nodes, names = self.diff.nodes, self.graph.packaging.weight_names
        titles = {name: names.get(variable, name) for name, variable in value_constants(self.diff.after).items()}
        named = nodes["name"].map(lambda name: titles.get(name, name))
        return nodes.assign(name=named, op=nodes["change"] + ": " + nodes["detail"])

    def _make_probing(self, samples: Samples) -> Probing:
        """Probe the second graph. The graph that is drawn is a mixture of both, so it must not be run."""
        after = Graph(self.diff.after.proto, self.diff.after.name, packaging=self.diff.after.packaging)
        return Probing(after, samples, "These values come from the second graph.")

    def details(self) -> Details:
        if not self._picked:
            return {"title": self.graph.name, "facts": [("Nodes", self.diff.tally)]}
        changes, details = self._changes_in(self._folding), super().details()
        rows = changes.within(self._picked)
        if self.selection and self.selection != self._picked.name:
            # A constant is selected, so the picked box is that of the node that uses it.
            rows = [changes.own[self.selection]] if self.selection in changes.own else []
        details["changes"] = [(row.name, f"{row.change}: {row.detail}") for row in rows[:_MAX_LISTED_CHANGES]]
        details["changeCount"] = len(rows)
        if self.selection in changes.own and changes.own[self.selection].change == "changed":
            old, new = (self._value_in(side, self.selection) for side in (self.diff.before, self.diff.after))
            if old is not None and new is not None:
                details["valueBefore"], details["value"] = value_details(old), value_details(new)
        return details

    def _value_in(self, side: Structure, name: str) -> Array | None:
        """Return the value that a shown constant or weight has in one of the two graphs."""
        variable = variables_behind(self.shown).get(name)
        part = side if variable or not self.shown.is_function else side.functions.get(self.shown.name)
        with suppress(TfExploreError):  # The inspector has already said why a value cannot be read.
            return None if part is None or self.diff.notes else stored_value(part[variable or name])
        return None
