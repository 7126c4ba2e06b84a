"""Folds a graph into a tree of boxes, with few enough at each level to read, and no cycle that the graph lacks."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Collection
from functools import cached_property
from typing import TypeVar

import numpy as np

from tfexplore.drawing.blocks import Blocks
from tfexplore.drawing.first_view import WEIGHTS, hidden_at_first
from tfexplore.drawing.flow import Flow
from tfexplore.drawing.hierarchy import Box, Grouping, holding
from tfexplore.drawing.holdings import Holdings
from tfexplore.drawing.level import Level, stem
from tfexplore.drawing.naming import name_groups, named_boxes, number_pieces
from tfexplore.graph.analysis.roles import MACHINERY
from tfexplore.graph.graph import Graph
from tfexplore.graph.wiring import Edges, Mask

Item = TypeVar("Item")

MOST_BOXES = 40  # at any level
_COMFORTABLE = 16
_ROOMY = 24
_SPARSE = 8
_MOST_STUDIED = 5000  # boxes in a level; a longer one is cut into pages first
_LONGEST_READ = 8
_MOST_UNFOLDED = {Grouping.SCOPE: _ROOMY, Grouping.BLOCK: _SPARSE}  # a scope's own names get the benefit of the doubt
_WRAPPERS = (Grouping.SCOPE, Grouping.GROUP)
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
        self.graph, self.holdings, self._rows = graph, Holdings(graph), graph.columns.rows
        hidden = hidden_at_first(graph) if hidden is None else hidden
        self.weights, self._constants = _weights(graph), _constants(graph)
        is_switched_off = np.where(
            self.weights & ~graph.role_column.among(*MACHINERY), WEIGHTS in hidden, graph.role_column.among(*hidden)
        )
        choices = (~self._constants & ~is_switched_off, ~self._constants)
        self._shown = next(filter(np.any, choices), np.ones(len(graph.columns), bool))
        self.flow = Flow(graph, self._shown)
        self.root = Box(Grouping.SCOPE, graph.name, graph.columns.named(self._shown), key="0")
        self.boxes = {self.root.key: self.root}
        self._anchors: dict[str, str | None] = {}
        self._children: dict[Box, list[Box]] = {}

    def is_shown(self, name: str) -> bool:
        return bool(self._shown[self._rows[name]])

    def switch_for(self, name: str) -> str:
        """What must be shown for a node to be: its role, or "weights"."""
        role = self.graph.roles[name]
        return WEIGHTS if self.weights[self._rows[name]] and role not in MACHINERY else role

    def stand_in(self, name: str) -> str:
        """For a constant or a hidden weight, the node that computes with it. Its inspector shows the value."""
        consumers = self.graph.wiring.consumers
        for _ in range(_LONGEST_READ):
            row = self._rows[name]
            if self._shown[row] or not consumers[name] or not (self.weights[row] or self._constants[row]):
                break
            name = max(consumers[name], key=lambda reader: (self.is_shown(reader), self.switch_for(reader) == WEIGHTS))
        return name

    def contents(self, box: Box) -> list[str]:
        """All the nodes in a box, hidden ones too. Those of a scope that is in pieces go with one piece."""
        if box is self.root:
            return self.graph.columns.names
        if box.parts:
            return [name for part in box.parts for name in self.contents(part)]
        if box.grouping is not Grouping.SCOPE:
            return box.members
        members = set(box.members)
        hidden = (name for name in self._in_scope(box.name) if not self.is_shown(name))
        return [*box.members, *(name for name in hidden if self._anchor(name) in members)]

    def _in_scope(self, scope: str) -> list[str]:
        start, end = (bisect_left(self._sorted, scope + after) for after in "/0")  # "0" sorts just after "/"
        return self._sorted[start:end] + ([scope] if scope in self._rows else [])

    def _anchor(self, scope: str) -> str | None:
        """The first node that is shown in this scope, or else in the nearest around it."""
        empty = []
        while scope and scope not in self._anchors:
            if first := next(filter(self.is_shown, self._in_scope(scope)), None):
                self._anchors[scope] = first
            else:
                empty.append(scope)
                scope = scope.rpartition("/")[0]
        self._anchors |= dict.fromkeys(empty, self._anchors.get(scope))
        return self._anchors.get(scope)

    @cached_property
    def _sorted(self) -> list[str]:
        return sorted(self._rows)

    def children(self, box: Box) -> list[Box]:
        if box not in self._children:
            self._children[box] = [] if box.is_node or not box.members else self._fold(box)
            for index, child in enumerate(self._children[box]):
                child.parent, child.key = box, f"{box.key}.{index}"
                self.boxes[child.key] = child
        return self._children[box]

    def open_at_first(self) -> set[Box]:
        """A picture of only input, model and output tells nothing, so a box that holds most of the work is opened."""
        has_layers = bool(self.holdings.layers(self.root))

        def work(box: Box) -> int:
            return len(self.holdings.layers(box) if has_layers else box.members)

        opened: set[Box] = set()
        leaves, total = self.children(self.root), work(self.root)
        is_tiny = len(leaves) <= 3 and len(self.root.members) <= _ROOMY
        while closed := [box for box in leaves if box.grouping in _WRAPPERS]:
            largest = max(closed, key=work)
            others, inside = [box for box in leaves if box is not largest], self.children(largest)
            is_most = work(largest) >= total * (0.5 if len(leaves) <= _SPARSE else 0.9) or len(leaves) <= 2
            room = MOST_BOXES if len(leaves) <= 3 else _ROOMY
            if not is_tiny and not (is_most and len(others) + len(inside) <= room):
                break
            opened.add(largest)
            leaves = others + inside
        return opened

    def box_of(self, name: str) -> Box | None:
        """The box of a node that is shown."""
        box = self.root if self.is_shown(name) else None
        while box and not box.is_node:
            box = next((child for child in self.children(box) if name in child.members), None)
        return box

    def counterpart(self, other: Box) -> Box | None:
        """Of a box from another folding of the graph, the one here that stands for the same."""
        held = next(filter(self.is_shown, other.members), None)
        lineage = node.lineage() if held and (node := self.box_of(held)) else []
        return next((box for box in lineage if (box.name or box.label) == (other.name or other.label)), None)

    def _fold(self, box: Box) -> list[Box]:
        if box.grouping is Grouping.SERIES and box.parts:
            return self._in_pages(box.parts)
        if (boxes := box.parts) is None:
            groups = name_groups(box, self.flow)
            if len(groups) > _MOST_STUDIED:
                return self._unstudied_pages(box)
            boxes = named_boxes(groups, box.scope)
        if len(boxes) > _COMFORTABLE and box is self.root:
            boxes = self._by_role(boxes)
        if len(boxes) > _COMFORTABLE and not box.parts:
            boxes = self._by_likeness(boxes, is_top=box is self.root)
        if len(boxes) > _MOST_UNFOLDED.get(box.grouping, _COMFORTABLE):
            boxes = Blocks(Level(boxes, self.flow), self.holdings).folded(_COMFORTABLE)
        if len(boxes) > _COMFORTABLE and box.grouping is Grouping.GROUP:
            boxes = Level(boxes, self.flow).with_series(self._series_name)
        if len(boxes) == 1 and boxes[0].parts:
            boxes = boxes[0].parts
        return self._in_pages(boxes)

    def _by_likeness(self, boxes: list[Box], is_top: bool) -> list[Box]:
        """Loose ops together, and numbered siblings too."""
        if len(boxes) > (_COMFORTABLE if is_top else MOST_BOXES):
            groups = Level(boxes, self.flow).loose_ops()
            boxes = [
                holding(Grouping.GROUP, self.holdings.title(p.members[0] for p in parts), parts) for parts in groups
            ]
        return Level(boxes, self.flow).with_series(self._series_name)

    def _series_name(self, box: Box) -> str | None:
        """None for a lone layer, which converters name after whatever was fused into it."""
        return None if box.is_node and self.holdings.layers(box) else stem(box)

    def _by_role(self, boxes: list[Box]) -> list[Box]:
        roles, columns = self.graph.role_column, self.graph.columns
        is_onward = roles.among("input")[self.flow.targets]
        onward = Edges(len(columns), self.flow.sources[is_onward], self.flow.targets[is_onward])
        batching = onward.reach(roles.among("augmentation"))

        def title(box: Box) -> str | None:
            role = Counter(map(self.graph.roles.__getitem__, box.members)).most_common(1)[0][0]
            is_batching = role == "input" and batching[columns.rows_of(box.members)].any()
            return _ROLE_TITLES.get("batching" if is_batching else role)

        merged = [holding(Grouping.GROUP, name or "", parts) for name, parts in Level(boxes, self.flow).groups(title)]
        number_pieces(merged)
        return merged

    def _in_pages(self, boxes: list[Box]) -> list[Box]:
        """The last resort: runs of boxes in the order that they compute."""
        if len(boxes) <= MOST_BOXES:
            return boxes
        pages = _pages(Level(boxes, self.flow).boxes)
        return [holding(Grouping.PAGE, f"{page[0].label} … {page[-1].label}", page) for page in pages]

    def _unstudied_pages(self, box: Box) -> list[Box]:
        pages, start = _pages(self.flow.in_order(box.members)), len(box.scope)
        return [Box(Grouping.PAGE, f"{page[0][start:]} … {page[-1][start:]}", page, scope=box.scope) for page in pages]


def _pages(items: list[Item]) -> list[list[Item]]:
    size = max(MOST_BOXES // 2, math.ceil(len(items) / (MOST_BOXES // 2)))
    return [items[start : start + size] for start in range(0, len(items), size)]


def _constants(graph: Graph) -> Mask:
    """Constants and their reads. In a small graph, those that nothing reads are drawn like other nodes."""
    has_op, wiring = graph.columns.has_op, graph.wiring
    reads = has_op({"Identity", "Dequantize", "DEQUANTIZE", "DENSIFY"}) & (wiring.backward.counts > 0)
    found: Mask = has_op({"Const"}) | ~wiring.forward.reach(~reads & ~has_op({"Const"}))
    return found if len(graph) > 5 * MOST_BOXES else found & (wiring.forward.counts > 0)


def _weights(graph: Graph) -> Mask:
    """Variables, and what is computed from them without any data, such as regularisers."""
    return graph.is_learned & ~graph.is_fed & graph.is_fed.any()
