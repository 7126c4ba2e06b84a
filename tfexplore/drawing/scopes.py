"""Grouping of nodes into boxes by their name scopes."""

from collections import Counter
from os.path import commonprefix

from tfexplore.drawing.convex import convex_groups
from tfexplore.drawing.flow import Flow
from tfexplore.drawing.hierarchy import Box, Grouping


def name_groups(box: Box, flow: Flow) -> list[list[str]]:
    """Group a box's members by the next part of their names. A scope is split if it would create a cycle."""
    names, start = flow.in_order(box.members), len(box.scope)
    next_parts = (name[start:].partition("/")[0] if len(name) >= start else None for name in names)
    return convex_groups(names, next_parts, *flow.among(names))


def named_boxes(groups: list[list[str]], scope: str) -> list[Box]:
    boxes = [_named_box(names, len(scope)) for names in groups]
    number_pieces(boxes)
    return boxes


def number_pieces(boxes: list[Box]) -> None:
    """Add a number such as "(1 of 2)" to each label that several boxes share."""
    totals, seen = Counter(box.label for box in boxes if not box.is_node), Counter[str]()
    for box in (box for box in boxes if totals[box.label] > 1 and not box.is_node):
        seen[box.label] += 1
        box.label += f" ({seen[box.label]} of {totals[box.label]})"


def _named_box(names: list[str], start: int) -> Box:
    if len(names) == 1:
        return Box(Grouping.NODE, names[0][start:] or names[0].rpartition("/")[2], names, names[0])
    shared = _shared_scope(names)  # This skips any scope that contains only one other scope.
    return Box(Grouping.SCOPE, shared[start:], names, shared, scope=f"{shared}/")


def _shared_scope(names: list[str]) -> str:
    paths = [name.replace("/", "\0") for name in names]  # This makes a scope sort directly before its contents.
    first_and_last = [names[paths.index(end)].split("/") for end in (min(paths), max(paths))]
    return "/".join(commonprefix(first_and_last))  # noqa: RUF071
