"""The edges to draw between the visible nodes."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from tfexplore.drawing.hierarchy import Box
from tfexplore.graph import op_types
from tfexplore.graph.graph import Graph
from tfexplore.graph.op_types import OpSet
from tfexplore.graph.wiring import Mask, Rows, edges_among, ordered_rows, strong_components

_LOOP_BACKS = OpSet("(Ref)?NextIteration")
_NO_BOX = -1


class Flow:
    """The visible nodes in topological order, and the edges between them.

    Attributes:
        sources, ports, targets: The edges. Nodes are identified by their rows in the graph's columns.
        ordered: The visible rows, in topological order.
        is_forward: For each edge, False if it closes a cycle that exists in the graph itself.
    """

    def __init__(self, graph: Graph, shown: Mask) -> None:
        self.columns = columns = graph.columns
        sources, targets = _edges_in_data_direction(graph)
        drawn = shown[sources] & shown[targets]
        self.sources, self.ports, self.targets = sources[drawn], columns.ports[drawn], targets[drawn]
        onward = ~columns.has_op(_LOOP_BACKS)[self.sources]
        order = ordered_rows(int(shown.sum()), *edges_among(shown, self.sources[onward], self.targets[onward]))
        self.ordered = np.flatnonzero(shown)[order]
        rank = self._numbered(self.ordered, np.arange(len(order)))
        self.is_forward = rank[self.sources] < rank[self.targets]

    def among(self, names: list[str]) -> tuple[Rows, Rows]:
        """Return the forward edges between these nodes, as indices into `names`."""
        return self._crossing(self._numbered(self.columns.rows_of(names), np.arange(len(names))))

    def between(self, boxes: Sequence[Box]) -> list[tuple[int, int]]:
        """Return the pairs of boxes that a forward edge connects, as indices into `boxes`."""
        return list(dict.fromkeys(zip(*(ends.tolist() for ends in self._crossing(self.owners(boxes))), strict=True)))

    def sharing_first_input(self, boxes: Sequence[Box]) -> list[int]:
        """Return the indices of the boxes that share an external input with the first box."""
        owners = self.owners(boxes)
        read = self.sources[(owners[self.targets] == 0) & (owners[self.sources] == _NO_BOX)]
        return sorted(set(owners[self.targets[np.isin(self.sources, read)]].tolist()) - {_NO_BOX})

    def owners(self, boxes: Sequence[Box]) -> Rows:
        """Return the index of the box that contains each row, or -1 for a row that is in none of the boxes."""
        rows = self.columns.rows_of(chain.from_iterable(box.members for box in boxes))
        return self._numbered(rows, np.repeat(np.arange(len(boxes)), [len(box.members) for box in boxes]))

    def in_order(self, names: list[str]) -> list[str]:
        return self.columns.named(self.ordered[self.columns.mask_of(names)[self.ordered]])

    def _numbered(self, rows: Rows, numbers: Rows) -> Rows:
        numbered = np.full(len(self.columns), _NO_BOX)
        numbered[rows] = numbers
        return numbered

    def _crossing(self, owners: Rows) -> tuple[Rows, Rows]:
        sources, targets = owners[self.sources], owners[self.targets]
        kept = self.is_forward & (sources != targets) & (sources != _NO_BOX) & (targets != _NO_BOX)
        return sources[kept], targets[kept]


def _edges_in_data_direction(graph: Graph) -> tuple[Rows, Rows]:
    """Return the edges, with those from a queue or iterator to its writer reversed to follow the data.

    An edge is not reversed if that would create a cycle.
    """
    columns = graph.columns
    sources, targets = columns.sources, columns.targets
    position = np.arange(len(targets)) - graph.wiring.backward.bounds[targets]
    is_reversed = (columns.has_op(op_types.QUEUE_WRITES)[targets] & (position == 0)) | (
        columns.has_op({"MakeIterator"})[targets] & (position == 1)
    )
    while True:
        starts, ends = np.where(is_reversed, targets, sources), np.where(is_reversed, sources, targets)
        cycles = strong_components(len(columns), starts, ends) if is_reversed.any() else np.arange(len(columns))
        if not (on_cycle := is_reversed & (cycles[starts] == cycles[ends])).any():
            return starts, ends
        is_reversed &= ~on_cycle
