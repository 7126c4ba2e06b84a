"""Two graphs in one picture, with their differences listed beside it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import pandas as pd

from tfexplore.drawing.colouring import NEUTRAL, Legend, Paint
from tfexplore.drawing.folding import Folding
from tfexplore.drawing.hierarchy import Box
from tfexplore.graph.analysis.diff import GraphDiff
from tfexplore.graph.analysis.origins import Origins, Place
from tfexplore.graph.graph import Graph
from tfexplore.graph.packaging import Packaging
from tfexplore.graph.structure import Structure
from tfexplore.graph.tensors import Tensor
from tfexplore.samples.sequence import Samples
from tfexplore.viewers.graph.probing import Probing
from tfexplore.viewers.graph.state import Details
from tfexplore.viewers.graph.viewer import GraphViewer

_COLOURS = {"added": "#009E73", "removed": "#D55E00", "changed": "#E69F00"}
_SIGNS = {"added": "+", "removed": "−", "changed": "~"}
_MOST_DETAILED = 30


class _Change(NamedTuple):
    name: str
    change: str
    detail: str


def _passed_in(function: Graph, after: Structure, at_top: Sequence[_Change]) -> Iterator[tuple[str, _Change]]:
    """A SavedModel's variables lie at the top level, and reach their layers as arguments."""
    changes = {row.name: row for row in at_top if row.change == "changed"}
    origins, variables = Origins(after), changes.keys() & set(after.variables)
    for argument in function.arguments:
        for name in variables.intersection(origins.at_top([Place(function.name, Tensor(argument))])):
            yield argument, changes[name]


class _Changes:
    def __init__(self, diff: GraphDiff, folding: Folding) -> None:
        self.folding, graph = folding, folding.graph
        self._rows: dict[str, list[_Change]] = defaultdict(list)  # by function
        for *fields, function in diff.nodes[[*_Change._fields, "function"]].fillna("").to_numpy():
            self._rows[function].append(_Change(*fields))
        self._own = {row.name: row for row in self._rows.get(graph.name if graph.is_function else "", [])}
        if graph.is_function:
            self._own = dict(_passed_in(graph, diff.after, self._rows[""])) | self._own
        self._read_by = defaultdict(list)  # a constant has no box, so its change shows on its reader
        for name in self._own:
            self._read_by[folding.stand_in(name)].append(name)

    def within(self, box: Box) -> list[_Change]:
        """In its nodes, in what they read, and in the functions that they call."""
        graph, contents = self.folding.graph, self.folding.contents(box)
        names = dict.fromkeys([*contents, *(name for member in box.members for name in self._read_by.get(member, ()))])
        callees = {callee for name in set(graph.callers).intersection(contents) for callee in graph[name].calls}
        called = graph.with_callees(callees)
        inner = (row for function in sorted(called) for row in self._rows.get(function, ()))
        return [*(self._own[name] for name in names if name in self._own), *inner]

    def of(self, name: str) -> list[_Change]:
        return [self._own[name]] if name in self._own else []

    def paint(self, boxes: Sequence[Box]) -> tuple[dict[Box, Paint], Legend]:
        return {box: self._paint(box) for box in boxes}, [*_COLOURS.items(), ("the same", NEUTRAL)]

    def _paint(self, box: Box) -> Paint:
        counts = Counter(row.change for row in self.within(box))
        own = {self._own[member].change if member in self._own else None for member in box.members}
        change = own.pop() if len(own) == 1 else None
        remark = " ".join(f"{sign}{counts[name]}" for name, sign in _SIGNS.items() if counts[name])
        return Paint(_COLOURS[change or "changed"], remark, 0.3) if counts else Paint(NEUTRAL, strength=0.06)


class DiffViewer(GraphViewer):
    heading = "Comparison"

    def __init__(self, diff: GraphDiff) -> None:
        self.diff = diff
        self._changes_in = lru_cache(1)(partial(_Changes, diff))
        packaging = Packaging({} if diff.after.packaging.format.names_every_tensor else diff.after.packaging.signatures)
        union = Graph(diff.union(), f"{diff.before.name} → {diff.after.name}", packaging=packaging)
        super().__init__(union, {"change": self._changes_in})
        self.search("")

    def description(self) -> str:
        return f"Diff viewer: {self.diff!r}"

    def matches(self, pattern: str) -> pd.DataFrame | None:
        """With nothing typed, the differences."""
        nodes = self.diff.nodes
        return super().matches(pattern) if pattern else nodes.assign(op=nodes["change"] + ": " + nodes["detail"])

    def _make_probing(self, samples: Samples) -> Probing:
        """The picture is a mixture of both graphs, which must not be run."""
        after = self.diff.after
        return Probing(
            Graph(after.proto, after.name, packaging=after.packaging), samples, "This is the second graph's."
        )

    def details(self) -> Details:
        if not self._picked:
            return {"title": self.graph.name, "facts": [("Nodes", self.diff.tally)]}
        changes, details = self._changes_in(self._folding), super().details()
        held = self.selection if self.selection != self._picked.name else None  # a constant, whose reader is picked
        rows = changes.of(held) if held else changes.within(self._picked)
        details["changes"] = [(row.name, f"{row.change}: {row.detail}") for row in rows[:_MOST_DETAILED]]
        details["changeCount"] = len(rows)
        return details
