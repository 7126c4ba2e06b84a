"""The visible part of a folded graph: the closed boxes, the frames of the open boxes, and the arrows."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from tfexplore.drawing.folding import Folding
from tfexplore.drawing.hierarchy import Box
from tfexplore.graph.columns import CONTROL
from tfexplore.graph.wiring import Mask, Rows
from tfexplore.utils.formatting import shape_text

_MAX_EDGES_PER_LABEL = 16  # An arrow that combines more edges than this has no label.


@dataclass(eq=False)
class Arrow:
    """All the edges from one box to another."""

    source: Box
    target: Box
    label: str  # The shape of the tensors, if they all have the same shape.
    is_control: bool


class Scene:
    def __init__(self, folding: Folding, opened: Collection[Box] = ()) -> None:
        self.folding, self.graph = folding, folding.graph
        self.frames: list[Box] = []
        self.leaves: list[Box] = []
        pending = list(reversed(folding.children(folding.root)))
        while pending:
            box = pending.pop()
            inside = folding.children(box) if box in opened else []
            (self.frames if inside else self.leaves).append(box)
            pending += reversed(inside)
        self._owners = folding.flow.owners(self.leaves)
        self.arrows = self._arrows()

    def boxes_with(self, nodes: Mask) -> list[Box]:
        """Return the closed boxes that contain any of the nodes."""
        return [self.leaves[place] for place in np.unique(self._owners[nodes]) if place >= 0]

    def _arrows(self) -> list[Arrow]:
        flow = self.folding.flow
        sources, targets = self._owners[flow.sources], self._owners[flow.targets]
        crossing = np.flatnonzero(sources != targets)
        pairs = (targets * len(self.leaves) + sources)[crossing]
        order = np.argsort(pairs, kind="stable")
        bundles = np.split(crossing[order], np.flatnonzero(np.diff(pairs[order])) + 1) if len(crossing) else []
        arrows = []
        for edges in bundles:
            data = edges[flow.ports[edges] != CONTROL]
            source, target = self.leaves[sources[edges[0]]], self.leaves[targets[edges[0]]]
            arrows.append(Arrow(source, target, self._label(data), not len(data)))
        return arrows

    def _label(self, edges: Rows) -> str:
        if len(edges) > _MAX_EDGES_PER_LABEL:
            return ""
        flow = self.folding.flow
        tensors = zip(self.graph.columns.named(flow.sources[edges]), flow.ports[edges].tolist(), strict=True)
        shapes = {self.graph[name].shape_at(port) for name, port in tensors}
        return shape_text(shape) if len(shapes) == 1 and (shape := shapes.pop()) else ""
