"""The boxes that a graph is folded into."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum


class Grouping(StrEnum):
    """The reason why the nodes in a box are grouped together."""

    NODE = "node"  # A single node.
    SCOPE = "scope"  # A scope, or one piece of a scope that was split to avoid a cycle.
    SERIES = "series"  # Numbered siblings, or blocks with the same ops.
    BLOCK = "block"  # A stage, a residual unit or a layer, found from the structure.
    PAGE = "page"  # One part of a level that has too many boxes.
    GROUP = "group"  # The nodes with one role, or ops that have no scope.


@dataclass(eq=False)
class Box:
    """A box in the drawing of a graph."""

    grouping: Grouping
    label: str
    members: list[str]  # The visible nodes in the box.
    name: str = ""  # The name of the node or scope.
    parts: list[Box] | None = None  # The boxes inside. If None, the members are grouped by name.
    scope: str = ""  # The prefix of the members' names, including the final slash.
    parent: Box | None = None
    key: str = ""

    @property
    def is_node(self) -> bool:
        return self.grouping is Grouping.NODE

    def lineage(self) -> list[Box]:
        """Return the boxes that enclose this box, outermost first, followed by this box."""
        boxes = [self]
        while parent := boxes[-1].parent:
            boxes.append(parent)
        return boxes[::-1]


def enclose(grouping: Grouping, label: str, parts: list[Box]) -> Box:
    """Return a box that contains `parts`. If there is only one part, return that part."""
    if len(parts) == 1:
        return parts[0]
    return Box(grouping, label, [name for part in parts for name in part.members], parts=parts)
