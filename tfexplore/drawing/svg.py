"""Drawing of a Scene as SVG, for the viewer, exported files and reports."""

import re
import unicodedata
from collections.abc import Mapping
from xml.etree.ElementTree import Element, SubElement, tostring

from tfexplore.drawing.colouring import Legend, Paint
from tfexplore.drawing.hierarchy import Box, Grouping
from tfexplore.drawing.placement import Point, Rectangle, label_areas, place
from tfexplore.drawing.scene import Arrow, Scene
from tfexplore.utils.formatting import shorten_middle

_MARGIN = 12
_MAX_LABEL_LENGTH, _MAX_FRAME_LABEL_LENGTH = 34, 60
_CHARACTER_WIDTH = 7.3  # In pixels. This is slightly more than the average at a font size of 13 px.
_NOT_IN_XML = re.compile("[\x00-\x1f\ufffe\uffff]")
# These are plain colours, which every SVG renderer supports. In JupyterLab, graph.css overrides them with the theme's.
_STYLE = """
.tfx-drawing { font-family: system-ui, sans-serif; font-size: 13px; }
.tfx-drawing text { fill: #111; text-anchor: middle; }
.tfx-drawing .title { font-weight: 600; }
.tfx-drawing .node .title { font-weight: 400; }
.tfx-drawing .caption { font-size: 11px; opacity: 0.75; }
.tfx-drawing .paper { fill: #fff; }
.tfx-drawing .frame rect { fill: #888; fill-opacity: 0.06; stroke: #888; stroke-opacity: 0.5; }
.tfx-drawing .frame-title text { text-anchor: start; font-size: 12px; font-weight: 600; }
.tfx-drawing .link path { fill: none; stroke: #8a8a8a; stroke-width: 1.1; marker-end: url(#tfx-arrow); }
.tfx-drawing .link.control path { stroke-dasharray: 3 4; opacity: 0.7; }
.tfx-drawing .link text { font-size: 10px; fill: #666; }
.tfx-drawing .legend text { text-anchor: start; font-size: 11px; }
"""


class Drawing:
    def __init__(self, scene: Scene, paints: Mapping[Box, Paint]) -> None:
        self.scene, self.paints = scene, paints
        titles = {box: _frame_title_size(box) for box in scene.frames}
        self.placement = place(scene, {box: self._size(box) for box in scene.leaves} | titles)
        self.label_areas = label_areas(scene, self.placement)

    def svg(self, legend: Legend | None = None) -> str:
        """Return the SVG. If a legend is passed, add it and a white background, so that the SVG can stand alone."""
        right = max([self.placement.size[0], *(area.x + area.width for area in self.label_areas.values())])
        entries = _legend_areas(legend or [], right, self.placement.size[1] + _MARGIN)
        right = max([right, *(area.x + area.width for area in entries)])
        bottom = max([self.placement.size[1], *(area.y + area.height for area in entries)])
        width, height = (round(size + 2 * _MARGIN) for size in (right, bottom))
        frame = {"viewBox": f"{-_MARGIN} {-_MARGIN} {width} {height}", "width": str(width), "height": str(height)}
        svg = Element("svg", {"xmlns": "http://www.w3.org/2000/svg", **frame, "class": "tfx-drawing"})
        SubElement(svg, "style").text = _STYLE
        if legend is not None:
            _rectangle(svg, Rectangle(-_MARGIN, -_MARGIN, width, height), "paper")
        for (name, colour), (x, y, _, _) in zip(legend or [], entries, strict=True):
            entry = _add(svg, "g", "legend")
            _rectangle(entry, Rectangle(x, y + 2, 10, 10), fill=colour, rx=2)
            _add(entry, "text", text=shorten_middle(name, _MAX_LABEL_LENGTH), x=x + 14, y=y + 11)
        tip = {"id": "tfx-arrow", "viewBox": "0 0 6 6", "refX": 1, "refY": 3, "orient": "auto"}
        marker = _add(svg, "marker", markerWidth=6, markerHeight=6, **tip)
        _add(marker, "path", d="M0 0 6 3 0 6z", fill="#8a8a8a")
        for box in self.scene.frames:
            _rectangle(_box_group(svg, box, "frame"), self.placement.boxes[box], rx=8)
        for arrow, curve in zip(self.scene.arrows, self.placement.curves, strict=True):
            if len(curve) >= 4:
                self._arrow(svg, arrow, curve)
        for box in self.scene.frames:  # The titles are drawn over the arrows.
            self._frame_title(svg, box)
        for box in self.scene.leaves:
            self._leaf(svg, box)
        return tostring(svg, "unicode")

    def _lines(self, box: Box) -> tuple[str, str]:
        caption = " · ".join(filter(None, [self.scene.folding.describer.caption(box), self.paints[box].remark]))
        label = self.scene.folding.describer.label(box)
        count = f" ×{len(box.parts or ())}" if box.grouping is Grouping.SERIES else ""
        return shorten_middle(label, _MAX_LABEL_LENGTH) + count, shorten_middle(caption, _MAX_LABEL_LENGTH + 8)

    def _size(self, box: Box) -> Point:
        title, caption = map(_text_width, self._lines(box))
        return max(64, 22 + max(title * _CHARACTER_WIDTH * (1 if box.is_node else 1.14), caption * 6)), 34

    def _frame_title(self, svg: Element, box: Box) -> None:
        x, y, *_ = self.placement.boxes[box]
        group = _box_group(svg, box, "frame-title")
        _rectangle(group, Rectangle(x + 4, y + 3, *_frame_title_size(box)), "paper", rx=4)
        _add(group, "text", text=_frame_text(box), x=x + 8, y=y + 15)

    def _leaf(self, svg: Element, box: Box) -> None:
        x, y, width, height = area = self.placement.boxes[box]
        colour, _, strength = self.paints[box]
        group, radius = _box_group(svg, box, f"box {box.grouping}"), 16 if box.is_node else 5
        if box.grouping is Grouping.SERIES:
            _rectangle(group, Rectangle(x + 4, y - 4, width, height), "paper", rx=radius, stroke=colour)
        _rectangle(group, area, "paper", rx=radius)
        _rectangle(group, area, "face", rx=radius, fill=colour, stroke=colour, **{"fill-opacity": strength})
        for role, text, baseline in zip(("title", "caption"), self._lines(box), (15, 28), strict=True):
            _add(group, "text", role, text, x=x + width / 2, y=y + baseline)

    def _arrow(self, svg: Element, arrow: Arrow, curve: list[Point]) -> None:
        ends = {"data-source": arrow.source.key, "data-target": arrow.target.key}
        group = _add(svg, "g", "link control" if arrow.is_control else "link", **ends)
        start, *rest = (f"{x:.0f},{y:.0f}" for x, y in curve)
        _add(group, "path", d=f"M{start}C{' '.join(rest)}")
        if label := arrow.label:
            _add(group, "title", text=label)
        if area := self.label_areas.get(arrow):
            _add(group, "text", text=label, x=area.x + area.width / 2, y=area.y + area.height - 2)


def _frame_text(frame: Box) -> str:
    return f"▾ {shorten_middle(frame.label, _MAX_FRAME_LABEL_LENGTH)}"


def _frame_title_size(frame: Box) -> Point:
    return _CHARACTER_WIDTH * _text_width(_frame_text(frame)) + 8, 15


def _legend_areas(legend: Legend, room: float, top: float) -> list[Rectangle]:
    areas, x = [], 0.0
    for name, _ in legend:
        width = 26 + 6.4 * _text_width(shorten_middle(name, _MAX_LABEL_LENGTH))
        if x and x + width > room:
            x, top = 0, top + 16
        areas.append(Rectangle(x, top, width, 16))
        x += width
    return areas


def _text_width(text: str) -> int:
    """Return the width of a text in characters. Wide East Asian characters count as two."""
    return len(text) + (0 if text.isascii() else sum(unicodedata.east_asian_width(c) in "WF" for c in text))


def _box_group(svg: Element, box: Box, classes: str) -> Element:
    group = _add(svg, "g", classes, **{"data-key": box.key})
    _add(group, "title", text=box.name or box.label[:300])
    return group


def _rectangle(parent: Element, area: Rectangle, classes: str = "", **attributes: object) -> None:
    _add(parent, "rect", classes, **area._asdict(), **attributes)


def _add(parent: Element, tag: str, classes: object = "", text: object = "", **attributes: object) -> Element:
    written = {name: f"{v:.6g}" if isinstance(v, float) else str(v) for name, v in attributes.items()}
    element = SubElement(parent, tag, written | ({"class": str(classes)} if classes else {}))
    element.text = _NOT_IN_XML.sub(" ", str(text))
    return element
