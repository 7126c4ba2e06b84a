"""Placement of the shape labels beside arrows. If Graphviz placed them, the drawing would be twice as tall."""

from collections.abc import Iterator

from tfexplore.drawing.placement import Placement, Point, Rectangle
from tfexplore.drawing.scene import Arrow, Scene

_CHARACTER_WIDTH, _HEIGHT, _GAP = 6.8, 11, 5  # In pixels.
_TITLE_HEIGHT = 20
_MAX_LABELLED_ARROWS = 200


def label_areas(scene: Scene, placement: Placement) -> dict[Arrow, Rectangle]:
    """Return the area of each arrow's label. An arrow without free space beside it has only a tooltip."""
    taken = [placement.boxes[box] for box in scene.leaves]
    taken += [placement.boxes[frame]._replace(height=_TITLE_HEIGHT) for frame in scene.frames]
    areas: dict[Arrow, Rectangle] = {}
    for arrow, curve in list(zip(scene.arrows, placement.curves, strict=True))[:_MAX_LABELLED_ARROWS]:
        label = arrow.label
        places = _beside(curve, _CHARACTER_WIDTH * len(label)) if label.strip("?×") else ()
        if area := next((place for place in places if not any(map(place.overlaps, taken))), None):
            taken.append(areas.setdefault(arrow, area))
    return areas


def _beside(curve: list[Point], width: float) -> Iterator[Rectangle]:
    """Yield candidate areas to the right and left of the middle of each segment of a curve."""
    for start in range(0, len(curve) - 3, 3):
        x, y = ((a + 3 * b + 3 * c + d) / 8 for a, b, c, d in zip(*curve[start : start + 4], strict=True))
        for left in (x + _GAP, x - _GAP - width):
            if left >= 0:
                yield Rectangle(left, y - _HEIGHT / 2 + 2, width, _HEIGHT)
