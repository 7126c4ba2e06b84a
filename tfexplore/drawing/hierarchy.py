"""The boxes that a graph is folded into."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum


class Grouping(StrEnum):
    """Why a box holds what it does."""

    NODE = "node"  # it is one node
    SCOPE = "scope"  # or a piece of one that something else runs in the middle of
    SERIES = "series"  # numbered siblings, or blocks that are built alike
    BLOCK = "block"  # a stage, a residual unit or a layer, found by structure
    PAGE = "page"  # a run of a level that is too long
    GROUP = "group"  # one role, or ops outside any scope


@dataclass(eq=False)
class Box:
    """A box in the picture of a graph."""

    grouping: Grouping
    label: str
    members: list[str]  # the nodes in it that are drawn
    name: str = ""  # of the node or scope
    parts: list[Box] | None = None  # without them, it is divided by its members' names
    scope: str = ""  # how all those names begin, with the slash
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
    """A box around several; one alone needs none."""
    if not parts[1:]:
        return parts[0]
    return Box(grouping, label, [name for part in parts for name in part.members], parts=parts)
