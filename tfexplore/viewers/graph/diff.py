"""Two graphs in one picture, with their differences listed beside it."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import pandas as pd

from tfexplore.drawing.colouring import NEUTRAL, Legend, Paint
from tfexplore.drawing.folding import Folding
from tfexplore.drawing.hierarchy import Box
from tfexplore.graph.diff import GraphDiff
from tfexplore.graph.graph import Graph
from tfexplore.viewers.graph.state import Details
from tfexplore.viewers.graph.viewer import GraphViewer

_COLOURS = {"added": "#009E73", "removed": "#D55E00", "changed": "#E69F00"}
_SIGNS = {"added": "+", "removed": "−", "changed": "~"}


class _Changes:
    def __init__(self, rows: pd.DataFrame, folding: Folding) -> None:
        self.folding = folding
        self.changes: dict[str, str] = dict(zip(rows["name"], rows["change"], strict=True))
        self.read_by = defaultdict(list)  # a constant has no box, so its change shows on its reader
        for name in self.changes:
            self.read_by[folding.stand_in(name)].append(name)

    def paint(self, boxes: Sequence[Box]) -> tuple[dict[Box, Paint], Legend]:
        return {box: self._paint(box) for box in boxes}, [*_COLOURS.items(), ("the same", NEUTRAL)]

    def _paint(self, box: Box) -> Paint:
        names = {
            *self.folding.contents(box),
            *(name for member in box.members for name in self.read_by.get(member, ())),
        }
        counts = Counter(self.changes[name] for name in names if name in self.changes)
        own = {self.changes.get(member) for member in box.members}
        change = own.pop() if len(own) == 1 else None
        remark = " ".join(f"{sign}{counts[name]}" for name, sign in _SIGNS.items() if counts[name])
        return Paint(_COLOURS[change or "changed"], remark, 0.3) if counts else Paint(NEUTRAL, strength=0.06)


class DiffViewer(GraphViewer):
    heading = "Comparison"

    def __init__(self, diff: GraphDiff) -> None:
        self.diff = diff
        union = Graph(diff.union(), f"{diff.before.name} → {diff.after.name}")
        super().__init__(union, {"change": lambda folding: _Changes(self._rows_in(folding), folding)})
        self.search("")

    def description(self) -> str:
        return f"Diff viewer: {self.diff!r}"

    def matches(self, pattern: str) -> pd.DataFrame | None:
        """With nothing typed, the differences."""
        nodes = self.diff.nodes
        return super().matches(pattern) if pattern else nodes.assign(op=nodes["change"] + ": " + nodes["detail"])

    def details(self) -> Details:
        rows = self._rows_in(self._folding)
        facts = [
            (change.capitalize(), detail) for _, change, detail, _ in rows[rows["name"] == self.selection].to_numpy()
        ]
        if not self.selection and not self._picked:
            return {"title": self.graph.name, "facts": [("Nodes", self.diff.tally)]}
        details: Details = super().details()
        details["facts"] = [*facts, *details["facts"]]
        return details

    def _rows_in(self, folding: Folding) -> pd.DataFrame:
        nodes = self.diff.nodes
        return nodes[nodes["function"].fillna("") == (folding.graph.name if folding.graph.is_function else "")]
