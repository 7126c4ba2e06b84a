"""What is in view when some boxes are open: the closed boxes, the frames around them, and the arrows between."""

from collections.abc import Collection
from dataclasses import dataclass, field

from tfexplore.drawing.folding import Folding
from tfexplore.drawing.hierarchy import Box
from tfexplore.graph.tensors import Tensor
from tfexplore.wording import counted, shape_text


@dataclass(eq=False)
class Arrow:
    """All the edges from one box to another."""

    source: Box
    target: Box
    tensors: set[Tensor] = field(default_factory=set)
    is_control: bool = True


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
        self.box_of = {name: box for box in self.leaves for name in box.members}
        self.arrows = self._arrows()

    def _arrows(self) -> list[Arrow]:
        arrows: dict[tuple[Box, Box], Arrow] = {}
        box_of, feeders, nodes = self.box_of, self.folding.feeders, self.graph.by_name
        for name, target in box_of.items():
            for feeder in feeders[name]:
                source = box_of.get(feeder)
                if source is None or source is target:
                    continue
                arrow = arrows.get((source, target)) or arrows.setdefault((source, target), Arrow(source, target))
                arrow.tensors.update(tensor for tensor in nodes[name].sources if tensor.node == feeder)
                arrow.is_control &= feeder in nodes[name].controls and not arrow.tensors
        return list(arrows.values())

    def label(self, arrow: Arrow) -> str:
        """The shape that an arrow carries, if it carries only one."""
        shapes = {self.graph[name].shape_at(port) for name, port in arrow.tensors}
        if len(shapes) == 1 and (shape := shapes.pop()):
            return shape_text(shape)
        return ""

    def caption(self, box: Box) -> str:
        if box.is_node:
            return self.graph[box.name].op
        return counted(len(box.members), "op")
