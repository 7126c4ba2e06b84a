"""Layout of a Scene with Graphviz. Graphviz receives only sizes and numeric keys, never text from the graph."""

import json
from collections.abc import Mapping
from typing import NamedTuple

import pygraphviz

from tfexplore.drawing.hierarchy import Box
from tfexplore.drawing.scene import Scene

Point = tuple[float, float]
_POINTS_PER_INCH = 72
_MANY_ARROWS = 150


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
    drawn = json.loads(pygraphviz.AGraph(string=_dot(scene, sizes)).draw(format="json0", prog="dot"))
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
        [point(text) for text in paths.get(index, ()) if text[0] not in "es"] for index in range(len(scene.arrows))
    ]
    return Placement((width, height), boxes, curves)


def _dot(scene: Scene, sizes: Mapping[Box, Point]) -> str:
    effort = "nslimit=1 nslimit1=1 mclimit=0.2 splines=line" if len(scene.arrows) > _MANY_ARROWS else "nslimit=8"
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
        lines += [f'subgraph "cluster{frame.key}" {{ margin=22' for frame in frames[len(around) :]]
        around = frames
        width, height = (size / _POINTS_PER_INCH for size in sizes[box])
        lines.append(f'"{box.key}" [width={width:.3f} height={height:.3f}]')
    lines += "}" * len(around)
    for index, arrow in enumerate(scene.arrows):
        lines.append(f'"{arrow.source.key}" -> "{arrow.target.key}" [id={index} weight={1 if arrow.is_control else 3}]')
    return "\n".join([*lines, "}"])
