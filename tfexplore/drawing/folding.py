"""Folds a graph into a tree of boxes, with few enough at each level to read."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from functools import cached_property

from tfexplore.drawing.first_view import WEIGHTS, hidden_at_first
from tfexplore.drawing.hierarchy import Box, Grouping, Level, holding, merged, series_by_any_number
from tfexplore.graph import op_types
from tfexplore.graph.graph import Graph
from tfexplore.graph.op_types import OpSet
from tfexplore.graph.roles import MACHINERY
from tfexplore.graph.wiring import in_dependency_order, reach

MOST_BOXES = 40  # at any level
_COMFORTABLE = 16
_SPARSE = 6
_LONGEST_READ = 8
_ROLE_TITLES = {
    "input": "Input pipeline",
    "augmentation": "Augmentation",
    "batching": "Batching",
    "gradient": "Gradients",
    "optimizer": "Optimizer",
    "saver": "Saver",
    "summary": "Summaries",
    "initializer": "Initialisers",
}


class Folding:
    """The tree for one choice of hidden roles. A level is worked out when it is first opened."""

    def __init__(self, graph: Graph, hidden: Collection[str] | None = None) -> None:
        self.graph = graph
        hidden = hidden_at_first(graph) if hidden is None else hidden
        self.weights = _weights(graph)
        self._constants = _constants(graph)
        drawn = [name for name in graph.by_name if name not in self._constants]
        shown = [name for name in drawn if self.switch_for(name) not in hidden]
        self.root = Box(Grouping.SCOPE, graph.name, shown or drawn or list(graph.by_name), key="0")
        self.shown = set(self.root.members)
        self.boxes = {self.root.key: self.root}
        self._children: dict[Box, list[Box]] = {}

    def switch_for(self, name: str) -> str:
        """What must be shown for a node to be: its role, or "weights"."""
        role = self.graph.roles[name]
        return WEIGHTS if name in self.weights and role not in MACHINERY else role

    def stand_in(self, name: str) -> str:
        """For a constant or a hidden weight, the node that computes with it. Its inspector shows the value."""
        consumers = self.graph.wiring.consumers
        for _ in range(_LONGEST_READ):
            if name in self.shown or not consumers[name] or not (name in self.weights or name in self._constants):
                break
            name = max(consumers[name], key=lambda reader: (reader in self.shown, self.switch_for(reader) == WEIGHTS))
        return name

    def contents(self, box: Box) -> list[str]:
        """All the nodes in a box, hidden ones too."""
        if box.parts:
            return [name for part in box.parts for name in self.contents(part)]
        if box.is_node or box is self.root:
            return list(self.graph.by_name) if box is self.root else box.members
        start, end = (bisect_left(self._sorted, box.name + after) for after in "/0")  # "0" sorts just after "/"
        inside = self._sorted[start:end]
        return [*inside, box.name] if box.name in self.graph else inside

    @cached_property
    def _sorted(self) -> list[str]:
        return sorted(self.graph.by_name)

    def children(self, box: Box) -> list[Box]:
        if box not in self._children:
            self._children[box] = [] if box.is_node else self._fold(box)
            for index, child in enumerate(self._children[box]):
                child.parent, child.key = box, f"{box.key}.{index}"
                self.boxes[child.key] = child
        return self._children[box]

    def open_at_first(self) -> set[Box]:
        """A picture of only input, model and output tells nothing, so a box that holds nearly all is opened."""
        opened: set[Box] = set()
        leaves = self.children(self.root)
        while 0 < len(leaves) <= _SPARSE:
            largest = max(leaves, key=lambda box: len(box.members))
            others, inside = [box for box in leaves if box is not largest], self.children(largest)
            others_are_nodes = bool(others) and all(box.is_node for box in others)
            is_nearly_all = len(largest.members) >= len(self.shown) * (0.5 if others_are_nodes else 0.8)
            if not inside or not is_nearly_all or len(others) + len(inside) > MOST_BOXES:
                break
            opened.add(largest)
            leaves = others + inside
        return opened

    def box_of(self, name: str) -> Box | None:
        """The box of a node that is shown."""
        box = self.root if name in self.shown else None
        while box and not box.is_node:
            box = next((child for child in self.children(box) if name in child.members), None)
        return box

    def role_of(self, box: Box) -> str:
        return Counter(map(self.graph.roles.__getitem__, box.members)).most_common(1)[0][0]

    @cached_property
    def feeders(self) -> dict[str, tuple[str, ...]]:
        """Who feeds whom, with data passing through queues and iterators although no edge says so."""
        graph = self.graph
        feeders = dict(graph.wiring.producers)
        for name in graph.of_any(op_types.QUEUE_WRITES | OpSet("MakeIterator")):
            writer = graph[name]
            holders = writer.inputs[1:2] if writer.op == "MakeIterator" else writer.inputs[:1]
            for holder in filter(feeders.__contains__, holders):
                feeders[holder] = (*feeders[holder], name)
                feeders[name] = tuple(source for source in feeders[name] if source != holder)
        return feeders

    @cached_property
    def _rank(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(in_dependency_order(self.feeders, self.feeders.__getitem__))}

    def _fold(self, box: Box) -> list[Box]:
        boxes = box.parts or list(self._by_name(box))
        if len(boxes) > _COMFORTABLE and box.grouping not in (Grouping.SERIES, Grouping.PAGE):
            if box is self.root:
                boxes = self._by_role(boxes)
            level = Level(boxes, self.feeders)
            if not box.parts and len(boxes) > (_COMFORTABLE if box is self.root else MOST_BOXES):
                boxes = level.with_loose_ops_gathered()
            boxes = Level(boxes, self.feeders).with_series()
            if len(boxes) > MOST_BOXES:
                boxes = series_by_any_number(boxes)
        if len(boxes) == 1 and boxes[0].parts:
            boxes = boxes[0].parts
        return self._in_pages(boxes) if len(boxes) > MOST_BOXES else boxes

    def _by_name(self, scope: Box) -> Iterator[Box]:
        start = len(scope.name) + 1 if scope.name or scope is not self.root else 0
        groups: dict[str | None, list[str]] = defaultdict(list)
        for name in scope.members:
            groups[name[start:].partition("/")[0] if len(name) >= start else None].append(name)
        for names in groups.values():
            if len(names) == 1:
                yield Box(Grouping.NODE, names[0][start:] or names[0].rpartition("/")[2], names, names[0])
            else:
                shared = _shared_scope(names)  # a scope that holds only one other is skipped
                yield Box(Grouping.SCOPE, shared[start:], names, shared)

    def _by_role(self, boxes: list[Box]) -> list[Box]:
        roles = self.graph.roles
        consumers: dict[str, list[str]] = defaultdict(list)
        for name, role in roles.items():
            if role == "input":
                for source in self.feeders[name]:
                    consumers[source].append(name)
        batching = reach((name for name, role in roles.items() if role == "augmentation"), consumers.__getitem__)

        def title(box: Box) -> str | None:
            role = self.role_of(box)
            return _ROLE_TITLES.get("batching" if role == "input" and batching.intersection(box.members) else role)

        return merged(boxes, title, lambda name, parts: holding(Grouping.GROUP, name, parts))

    def _in_pages(self, boxes: list[Box]) -> list[Box]:
        """The last resort: runs of boxes in the order that they compute."""
        boxes = sorted(boxes, key=lambda box: max(map(self._rank.__getitem__, box.members)))
        size = max(MOST_BOXES // 2, math.ceil(len(boxes) / (MOST_BOXES // 2)))
        pages = [boxes[start : start + size] for start in range(0, len(boxes), size)]
        return [holding(Grouping.PAGE, f"{p[0].label} … {p[-1].label}", p) if p[1:] else p[0] for p in pages]


def _constants(graph: Graph) -> set[str]:
    """Constants and their reads. In a small graph, those that nothing reads are drawn like other nodes."""
    wiring, constants = graph.wiring, set(graph.of_op("Const"))
    reads = graph.of_op("Identity", "Dequantize", "DEQUANTIZE")
    found = constants | {
        name for name in reads if wiring.producers[name] and constants.issuperset(wiring.producers[name])
    }
    return found if len(graph) > 5 * MOST_BOXES else {name for name in found if wiring.consumers[name]}


def _weights(graph: Graph) -> set[str]:
    """Variables, and what is computed from them without any data, such as regularisers."""
    return graph.learned - graph.fed if graph.learned and graph.fed else set()


def _shared_scope(names: list[str]) -> str:
    first, last = (name.split("/") for name in (min(names, key=_as_path), max(names, key=_as_path)))
    length = next(
        (index for index, pair in enumerate(zip(first, last, strict=False)) if pair[0] != pair[1]), len(first)
    )
    return "/".join(first[:length])


def _as_path(name: str) -> str:
    return name.replace("/", "\0")  # so that a scope sorts just before what is in it
