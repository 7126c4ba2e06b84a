"""The edges to draw between the nodes that are shown."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from tfexplore.drawing.hierarchy import Box
from tfexplore.graph import op_types
from tfexplore.graph.graph import Graph
from tfexplore.graph.op_types import OpSet
from tfexplore.graph.wiring import Mask, Rows, cycles_of, edges_among, ordered_rows

_LOOP_BACKS = OpSet("(Ref)?NextIteration")
_NO_BOX = -1


class Flow:
    """The nodes that are shown, in order, and the edges between them.

    Attributes:
        sources, ports, targets: The edges, by the rows of the graph's columns.
        ordered: The rows that are shown, each after those that it needs.
        is_forward: For each edge, False if it closes a cycle of the graph's own.
    """

    def __init__(self, graph: Graph, shown: Mask) -> None:
        self.columns = columns = graph.columns
        sources, targets = _through_queues(graph)
        drawn = shown[sources] & shown[targets]
        self.sources, self.ports, self.targets = sources[drawn], columns.ports[drawn], targets[drawn]
        onward = ~columns.has_op(_LOOP_BACKS)[self.sources]
        order = ordered_rows(int(shown.sum()), *edges_among(shown, self.sources[onward], self.targets[onward]))
        self.ordered = np.flatnonzero(shown)[order]
        rank = self._numbered(self.ordered, np.arange(len(order)))
        self.is_forward = rank[self.sources] < rank[self.targets]

    def among(self, names: list[str]) -> tuple[Rows, Rows]:
        """The forward edges between these nodes, by their places in the list."""
        return self._crossing(self._numbered(self.columns.rows_of(names), np.arange(len(names))))

    def between(self, boxes: Sequence[Box]) -> list[tuple[int, int]]:
        """Which of these boxes feeds which, by forward edges."""
        return list(dict.fromkeys(zip(*(ends.tolist() for ends in self._crossing(self.owners(boxes))), strict=True)))

    def entered(self, boxes: Sequence[Box]) -> list[int]:
        """The boxes that read, from outside them all, what the first of them reads."""
        owners = self.owners(boxes)
        read = self.sources[(owners[self.targets] == 0) & (owners[self.sources] == _NO_BOX)]
        return sorted(set(owners[self.targets[np.isin(self.sources, read)]].tolist()) - {_NO_BOX})

    def owners(self, boxes: Sequence[Box]) -> Rows:
        """For each row, the place of the box that holds it, or -1."""
        rows = self.columns.rows_of(chain.from_iterable(box.members for box in boxes))
        return self._numbered(rows, np.repeat(np.arange(len(boxes)), [len(box.members) for box in boxes]))

    def in_order(self, names: list[str]) -> list[str]:
        return self.columns.named(self.ordered[self.columns.marking(names)[self.ordered]])

    def _numbered(self, rows: Rows, numbers: Rows) -> Rows:
        numbered = np.full(len(self.columns), _NO_BOX)
        numbered[rows] = numbers
        return numbered

    def _crossing(self, owners: Rows) -> tuple[Rows, Rows]:
        sources, targets = owners[self.sources], owners[self.targets]
        kept = self.is_forward & (sources != targets) & (sources != _NO_BOX) & (targets != _NO_BOX)
        return sources[kept], targets[kept]


def _through_queues(graph: Graph) -> tuple[Rows, Rows]:
    """The edges, with that from a queue or an iterator to its writer turned round, since data goes that way."""
    columns = graph.columns
    sources, targets = columns.sources, columns.targets
    position = np.arange(len(targets)) - graph.wiring.backward.bounds[targets]
    turned = (columns.has_op(op_types.QUEUE_WRITES)[targets] & (position == 0)) | (
        columns.has_op({"MakeIterator"})[targets] & (position == 1)
    )
    while True:
        starts, ends = np.where(turned, targets, sources), np.where(turned, sources, targets)
        cycles = cycles_of(len(columns), starts, ends) if turned.any() else np.arange(len(columns))
        if not (circling := turned & (cycles[starts] == cycles[ends])).any():
            return starts, ends
        turned &= ~circling
