"""Sibling boxes, and ways to merge them that never make their flow run in circles."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from typing import TypeVar

import numpy as np

from tfexplore.drawing.convex import convex_groups
from tfexplore.drawing.flow import Flow
from tfexplore.drawing.hierarchy import Box, Grouping, holding
from tfexplore.graph.wiring import in_dependency_order

Key = TypeVar("Key", bound=Hashable)


def stem(box: Box) -> str | None:
    """What numbered siblings have in common: "block" for block_7, and "N" for a bare number."""
    return None if box.parts else re.sub(r"_?\d+$", "", box.label.partition("/")[0]) or "N"


class Level:
    """`boxes` come each after those that feed it, and each branch in one run. So any run of them may be merged."""

    def __init__(self, boxes: list[Box], flow: Flow) -> None:
        self.flow = flow
        self.sources: dict[Box, list[Box]] = {box: [] for box in boxes}
        self.targets: dict[Box, list[Box]] = {box: [] for box in boxes}
        for source, target in sorted(flow.between(boxes)):
            self.sources[boxes[target]].append(boxes[source])
            self.targets[boxes[source]].append(boxes[target])
        self.boxes = in_dependency_order((box for box in boxes if not self.targets[box]), self.sources.__getitem__)

    def groups(self, key: Callable[[Box], Key | None]) -> list[tuple[Key | None, list[Box]]]:
        """The boxes of each key, in as many groups as it takes to keep the flow acyclic. None stays alone."""
        keys = {box: key(box) for box in self.boxes}
        codes: dict[Hashable, int] = {}
        wanted = [codes.setdefault(box if keys[box] is None else keys[box], len(codes)) for box in self.boxes]
        place = {box: index for index, box in enumerate(self.boxes)}
        edges = [(place[source], place[box]) for box in self.boxes for source in self.sources[box]]
        found = convex_groups(np.array(wanted), *np.array(edges, int).reshape(-1, 2).T)
        groups = defaultdict(list)
        for box, group in zip(self.boxes, found.tolist(), strict=True):
            groups[group].append(box)
        return [(keys[parts[0]], parts) for parts in groups.values()]

    def with_series(self, key: Callable[[Box], str | None]) -> list[Box]:
        """Siblings of one key fold together, unless something else runs between them."""
        groups = self.groups(key)
        pieces = Counter(name for name, _ in groups)
        return [
            box
            for name, parts in groups
            for box in ([holding(Grouping.SERIES, name, parts)] if name and pieces[name] == 1 else parts)
        ]

    def loose_ops(self) -> list[list[Box]]:
        """Ops outside any scope, together where they follow the same scopes; every other box alone."""
        unscoped = (box for box in self.boxes if box.is_node and "/" not in box.label)
        loose = {box for box in unscoped if self.sources[box] or not self.targets[box]}
        if len(loose) > 0.9 * len(self.boxes):
            return [[box] for box in self.boxes]  # a graph without scopes
        before: dict[Box, frozenset[str]] = {}
        for box in self.boxes:
            nearest = (
                before[source] if source in loose else [stem(source) or source.label] for source in self.sources[box]
            )
            before[box] = frozenset().union(*nearest)
        return [parts for _, parts in self.groups(lambda box: before[box] if box in loose else None)]
