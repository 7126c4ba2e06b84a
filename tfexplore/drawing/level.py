"""The boxes in one level of the tree: making them from name scopes, and merging them without creating a cycle."""

import re
from collections import Counter
from collections.abc import Callable, Hashable
from os.path import commonprefix
from typing import TypeVar

import numpy as np

from tfexplore.drawing.convex import convex_groups
from tfexplore.drawing.flow import Flow
from tfexplore.drawing.hierarchy import Box, Grouping, enclose
from tfexplore.graph.wiring import in_dependency_order

Key = TypeVar("Key", bound=Hashable)

# If more than this share of the boxes have no scope, the graph does not use scopes, and grouping would hide all of it.
_UNSCOPED_GRAPH_SHARE = 0.9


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


def stem(box: Box) -> str | None:
    """Return the common part of the names of numbered siblings: "block" for "block_7", and "N" for a bare number."""
    return None if box.parts else re.sub(r"_?\d+$", "", box.label.partition("/")[0]) or "N"


class Level:
    """Sibling boxes in topological order, with each branch contiguous. Any run of `boxes` can be merged safely."""

    def __init__(self, boxes: list[Box], flow: Flow) -> None:
        self.flow = flow
        self.sources: dict[Box, list[Box]] = {box: [] for box in boxes}
        self.targets: dict[Box, list[Box]] = {box: [] for box in boxes}
        for source, target in sorted(flow.between(boxes)):
            self.sources[boxes[target]].append(boxes[source])
            self.targets[boxes[source]].append(boxes[target])
        self.boxes = in_dependency_order((box for box in boxes if not self.targets[box]), self.sources.__getitem__)

    def groups(self, key: Callable[[Box], Key | None]) -> list[tuple[Key | None, list[Box]]]:
        """Group the boxes by key, splitting a group if it would create a cycle. A box whose key is None stays alone."""
        keys = {box: key(box) for box in self.boxes}
        distinct_keys = (box if key is None else key for box, key in keys.items())
        place = {box: index for index, box in enumerate(self.boxes)}
        edges = [(place[source], place[box]) for box in self.boxes for source in self.sources[box]]
        groups = convex_groups(self.boxes, distinct_keys, *np.array(edges, int).reshape(-1, 2).T)
        return [(keys[parts[0]], parts) for parts in groups]

    def with_series(self, key: Callable[[Box], str | None]) -> list[Box]:
        """Merge the boxes with the same key into a series, unless a path between them passes through another box."""
        groups = self.groups(key)
        pieces = Counter(name for name, _ in groups)
        return [
            box
            for name, parts in groups
            for box in ([enclose(Grouping.SERIES, name, parts)] if name and pieces[name] == 1 else parts)
        ]

    def unscoped_groups(self) -> list[list[Box]]:
        """Group the ops that have no scope by the scopes that precede them. Every other box is a group of its own."""
        unscoped = (box for box in self.boxes if box.is_node and "/" not in box.label)
        loose = {box for box in unscoped if self.sources[box] or not self.targets[box]}
        if len(loose) > _UNSCOPED_GRAPH_SHARE * len(self.boxes):
            return [[box] for box in self.boxes]
        before: dict[Box, frozenset[str]] = {}
        for box in self.boxes:
            nearest = (
                before[source] if source in loose else [stem(source) or source.label] for source in self.sources[box]
            )
            before[box] = frozenset().union(*nearest)
        return [parts for _, parts in self.groups(lambda box: before[box] if box in loose else None)]
