"""Layout of a Scene with Graphviz. Graphviz receives only sizes and numeric keys, never text from the graph."""

import json
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pygraphviz
from scipy.sparse.csgraph import shortest_path

from tfexplore.drawing.hierarchy import Box
from tfexplore.drawing.scene import Arrow, Scene
from tfexplore.graph.tensors import Array

Point = tuple[float, float]
_POINTS_PER_INCH = 72
_MANY_ARROWS = 150
_MAX_ROUTED_ARROWS = 300  # Graphviz takes seconds for a thousand arrows that each pass many boxes.
_MAX_LABELLED_ARROWS = 200
_CHARACTER_WIDTH, _LABEL_HEIGHT, _GAP = 6.8, 11, 5  # In pixels.
_TITLE_HEIGHT = 20
_POINTS_PER_SEGMENT = 24
# Graphviz makes a frame at least as wide as its label. An empty table gives the label a size without loading a font.
_SPACER = '<<table border="0" fixedsize="true" width="{:.0f}" height="10"><tr><td></td></tr></table>>'


class Rectangle(NamedTuple):
    x: float
    y: float
    width: float
    height: float

    def overlaps(self, other: "Rectangle") -> bool:
        return -self.width < self.x - other.x < other.width and -self.height < self.y - other.y < other.height


class Placement(NamedTuple):
    size: Point
    boxes: dict[Box, Rectangle]  # The areas of both leaves and frames.
    curves: list[list[Point]]  # The points of a cubic Bézier path for each arrow.


def place(scene: Scene, sizes: Mapping[Box, Point]) -> Placement:
    """Lay out a scene. `sizes` has the size of each leaf, and of each frame's title."""
    routed = _routed_arrows(scene)
    drawn = json.loads(pygraphviz.AGraph(string=_dot(scene, sizes, routed)).draw(format="json0", prog="dot"))
    *_, width, height = map(float, drawn.get("bb", "0,0,0,0").split(","))
    named = {item["name"]: item for item in drawn.get("objects", ())}

    def point(text: str) -> Point:
        x, y = text.split(",")[-2:]
        return float(x), height - float(y)

    boxes = {}
    for box in scene.frames:
        left, bottom, right, top = map(float, named[f"cluster{box.key}"]["bb"].split(","))
        boxes[box] = Rectangle(left, height - top, right - left, top - bottom)
    for box in scene.leaves:
        (x, y), (across, down) = point(named[box.key]["pos"]), sizes[box]
        boxes[box] = Rectangle(x - across / 2, y - down / 2, across, down)
    paths = {int(edge["id"]): edge.get("pos", "").split(";")[0].split() for edge in drawn.get("edges", ())}
    curves = [
        [point(text) for text in paths.get(index, ()) if text[0] not in "es"]
        if index in routed
        else _arc(boxes[arrow.source], boxes[arrow.target])
        for index, arrow in enumerate(scene.arrows)
    ]
    right = max((x for curve in curves for x, _ in curve), default=0)
    return Placement((max(width, right), height), boxes, curves)


def _routed_arrows(scene: Scene) -> dict[int, Arrow]:
    """Return the arrows that decide the layout, by index. If there are many, omit those beside a longer path."""
    if len(scene.arrows) <= _MAX_ROUTED_ARROWS:
        return dict(enumerate(scene.arrows))
    places = {box: index for index, box in enumerate(scene.leaves)}
    sources, targets = np.array([(places[arrow.source], places[arrow.target]) for arrow in scene.arrows]).T
    is_linked = np.zeros((len(places), len(places)))
    is_linked[sources, targets] = 1
    reaches = np.isfinite(shortest_path(is_linked))
    is_later = (reaches & ~reaches.T).astype(float)  # The boxes of one loop are not later than each other.
    has_longer_path = (is_later @ is_later)[sources, targets] > 0
    return {index: scene.arrows[index] for index in np.flatnonzero(~has_longer_path).tolist()}


def _arc(source: Rectangle, target: Rectangle) -> list[Point]:
    """Return a curve between the right sides of two boxes, which is wider if they are further apart."""
    start, end = ((box.x + box.width, box.y + box.height / 2) for box in (source, target))
    side = max(start[0], end[0]) + 6 * abs(end[1] - start[1]) ** 0.5
    return [start, (side, start[1]), (side, end[1]), end]


def _dot(scene: Scene, sizes: Mapping[Box, Point], arrows: Mapping[int, Arrow]) -> str:
    effort = "nslimit=1 nslimit1=1 mclimit=0.2 splines=line" if len(arrows) > _MANY_ARROWS else "nslimit=8"
    lines = [
        f"digraph {{ graph [ranksep=0.28 nodesep=0.22 newrank=true {effort}]",
        'node [shape=box fixedsize=true label=""] edge [arrowsize=0.5]',
    ]
    around: list[Box] = []
    for box in scene.leaves:
        frames = box.lineage()[1:-1]
        while around != frames[: len(around)]:
            around.pop()
            lines.append("}")
        for frame in frames[len(around) :]:
            lines.append(f'subgraph "cluster{frame.key}" {{ margin=14 label={_SPACER.format(sizes[frame][0])}')
        around = frames
        width, height = (size / _POINTS_PER_INCH for size in sizes[box])
        lines.append(f'"{box.key}" [width={width:.3f} height={height:.3f}]')
    lines += "}" * len(around)
    for index, arrow in arrows.items():
        lines.append(f'"{arrow.source.key}" -> "{arrow.target.key}" [id={index} weight={1 if arrow.is_control else 3}]')
    return "\n".join([*lines, "}"])


def label_areas(scene: Scene, placement: Placement) -> dict[Arrow, Rectangle]:
    """Return the area of each arrow's label. An arrow without free space beside it has only a tooltip.

    If Graphviz placed the labels, the drawing would be twice as tall.
    """
    taken = [placement.boxes[box] for box in scene.leaves]
    for frame in map(placement.boxes.__getitem__, scene.frames):
        taken += [frame._replace(height=_TITLE_HEIGHT), frame._replace(y=frame.y + frame.height, height=1)]
    areas: dict[Arrow, Rectangle] = {}
    on_curves = np.concatenate([np.empty((0, 2)), *map(_points_on, placement.curves[:_MAX_LABELLED_ARROWS])])

    def is_free(area: Rectangle) -> bool:
        offsets = on_curves - area[:2]
        return not any(map(area.overlaps, taken)) and not ((offsets > 0) & (offsets < area[2:])).all(axis=1).any()

    for arrow, curve in list(zip(scene.arrows, placement.curves, strict=True))[:_MAX_LABELLED_ARROWS]:
        places = _beside(curve, _CHARACTER_WIDTH * len(arrow.label)) if arrow.label.strip("?×") else ()
        if area := next(filter(is_free, places), None):
            taken.append(areas.setdefault(arrow, area))
    return areas


def _points_on(curve: list[Point]) -> Array:
    """Return points along a path of cubic Bézier segments."""
    t = np.linspace(0, 1, _POINTS_PER_SEGMENT)[:, None]
    weights = np.hstack([(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3])
    segments = np.reshape([curve[start : start + 4] for start in range(0, len(curve) - 3, 3)], (-1, 4, 2))
    return np.reshape(weights @ segments, (-1, 2))


def _beside(curve: list[Point], width: float) -> Iterator[Rectangle]:
    """Yield candidate areas to the right and left of the middle of each segment of a curve."""
    for start in range(0, len(curve) - 3, 3):
        x, y = ((a + 3 * b + 3 * c + d) / 8 for a, b, c, d in zip(*curve[start : start + 4], strict=True))
        for left in (x + _GAP, x - _GAP - width):
            if left >= 0:
                yield Rectangle(left, y - _LABEL_HEIGHT / 2 + 2, width, _LABEL_HEIGHT)
