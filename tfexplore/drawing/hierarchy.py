"""Boxes, and ways to merge the boxes of one level without making its flow run in circles."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

from tfexplore.graph.wiring import in_dependency_order, reach


class Grouping(StrEnum):
    """Why a box holds what it does."""

    NODE = "node"  # it is one node
    SCOPE = "scope"
    SERIES = "series"  # numbered siblings
    PAGE = "page"  # a run of a level that is too long
    GROUP = "group"  # one role, or ops outside any scope


@dataclass(eq=False)
class Box:
    """A box in the picture of a graph."""

    grouping: Grouping
    label: str
    members: list[str]  # the nodes in it that are drawn
    name: str = ""  # of the node or scope
    parts: list[Box] | None = None  # of a series, page or group
    parent: Box | None = None
    key: str = ""

    @property
    def is_node(self) -> bool:
        return self.grouping is Grouping.NODE

    def lineage(self) -> list[Box]:
        """The boxes around this one, outermost first, and itself."""
        boxes = [self]
        while parent := boxes[-1].parent:
            boxes.append(parent)
        return boxes[::-1]


def holding(grouping: Grouping, label: str, parts: list[Box]) -> Box:
    return Box(grouping, label, [name for part in parts for name in part.members], parts=parts)


def merged(boxes: list[Box], key: Callable[[Box], Hashable], merge: Callable[..., Box]) -> list[Box]:
    """Boxes with the same key become one; those whose key is None stay as they are."""
    groups: dict[Hashable, list[Box]] = defaultdict(list)
    for box in boxes:
        groups[key(box) or box].append(box)
    return [merge(name, parts) if parts[1:] else parts[0] for name, parts in groups.items()]


def stem(box: Box) -> str | None:
    """What numbered siblings have in common: "block" for block_7, and "N" for a bare number."""
    return None if box.parts else re.sub(r"_?\d+$", "", box.label.partition("/")[0]) or "N"


def series_by_any_number(boxes: list[Box]) -> list[Box]:
    """Folds conv1_bn with conv2_bn too, as convN_bn."""

    def pattern(box: Box) -> str | None:
        return None if box.parts else re.sub(r"\d+", "N", box.label.partition("/")[0]) or "N"

    return merged(boxes, pattern, lambda label, parts: holding(Grouping.SERIES, label, parts))


class Level:
    """Sibling boxes and the connections between them."""

    def __init__(self, boxes: list[Box], feeders: Mapping[str, Sequence[str]]) -> None:
        self.boxes = boxes
        box_of = {name: box for box in boxes for name in box.members}
        self.sources: dict[Box, list[Box]] = {}
        self.targets: dict[Box, list[Box]] = {box: [] for box in boxes}
        for box in boxes:
            feeding = dict.fromkeys(
                box_of[source] for name in box.members for source in feeders[name] if source in box_of
            )
            self.sources[box] = [source for source in feeding if source is not box]
            for source in self.sources[box]:
                self.targets[source].append(box)
        self.ordered = in_dependency_order(boxes, self.sources.__getitem__)

    def with_series(self) -> list[Box]:
        """Numbered siblings fold together, unless something else runs between them."""
        stems = {box: stem(box) for box in self.boxes}
        counts = Counter(stems.values())
        checked = {name for name, count in counts.most_common(200) if name and count > 1}
        broken = {name for name in checked if self._is_interrupted({b for b in self.boxes if stems[b] == name})}
        return merged(
            self.boxes,
            lambda box: None if stems[box] in broken else stems[box],
            lambda label, parts: holding(Grouping.SERIES, label, parts),
        )

    def _is_interrupted(self, siblings: set[Box]) -> bool:
        after, before = reach(siblings, self.targets.__getitem__), reach(siblings, self.sources.__getitem__)
        return bool((after & before) - siblings)

    def with_loose_ops_gathered(self) -> list[Box]:
        """Ops outside any scope fold together where they follow the same scopes."""
        loose = {box for box in self.boxes if box.is_node and (self.sources[box] or not self.targets[box])}
        if len(loose) > 0.9 * len(self.boxes):
            return self.boxes  # a graph without scopes

        before: dict[Box, frozenset[str]] = {}
        for box in self.ordered:
            nearest = (before.get(b, ()) if b in loose else [stem(b) or b.label] for b in self.sources[box])
            before[box] = frozenset().union(*nearest)
        return merged(
            self.boxes,
            lambda box: (before[box],) if box in loose else None,
            lambda _, parts: holding(Grouping.GROUP, _label(parts), parts),
        )


def _label(parts: list[Box]) -> str:
    names = [name for name, _ in Counter(stem(part) or part.label for part in parts).most_common()]
    return ", ".join(names[:2]) + (", …" if names[2:] else "")
