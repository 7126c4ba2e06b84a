"""Folding of a graph into a tree of boxes. Each level is small enough to read, and folding never adds a cycle."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Collection
from functools import cached_property
from typing import TypeVar

import numpy as np

from tfexplore.drawing.blocks import Blocks
from tfexplore.drawing.descriptions import BoxDescriber
from tfexplore.drawing.flow import Flow
from tfexplore.drawing.hierarchy import Box, Grouping, enclose
from tfexplore.drawing.level import Level, name_groups, named_boxes, number_pieces, stem
from tfexplore.graph.analysis.roles import AUXILIARY_ROLES
from tfexplore.graph.graph import Graph
from tfexplore.graph.wiring import Edges, Mask

Item = TypeVar("Item")

WEIGHTS = "weights"  # The weights can be shown and hidden like a role.
_MAX_WEIGHTS_SHOWN = 4  # More weights than this would crowd out the layers, so they start hidden.

# Numbers of boxes in one level. The more boxes a level has, the more ways of folding it are tried.
MAX_BOXES = 40
_MANY_BOXES = 24
_PREFERRED_BOXES = 16
_FEW_BOXES = 8
_MAX_ANALYSED_BOXES = 5000  # A larger level is split into pages first, because analysing its structure would be slow.
# A scope may have more boxes before it is folded by structure, because its own names are usually informative.
_MAX_UNFOLDED_BOXES = {Grouping.SCOPE: _MANY_BOXES, Grouping.BLOCK: _FEW_BOXES}

_MAX_READ_CHAIN = 8  # The most ops to follow from a weight to the node that uses it.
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


def hidden_at_first(graph: Graph) -> set[str]:
    """Return the roles that are hidden when a graph is opened, plus "weights" if there are many weights."""
    return {*AUXILIARY_ROLES, WEIGHTS} if len(graph.weights) > _MAX_WEIGHTS_SHOWN else set(AUXILIARY_ROLES)


class Folding:
    """The tree of boxes for one set of hidden roles. Each level is computed when it is first opened."""

    def __init__(self, graph: Graph, hidden: Collection[str] | None = None) -> None:
        self.graph, self.describer, self._rows = graph, BoxDescriber(graph), graph.columns.rows
        hidden = hidden_at_first(graph) if hidden is None else hidden
        self.weights, self._constants = _weights(graph), _constants(graph)
        is_switched_off = np.where(
            self.weights & ~graph.role_column.among(*AUXILIARY_ROLES),
            WEIGHTS in hidden,
            graph.role_column.among(*hidden),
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
        """Return the switch that shows or hides a node: its role, or "weights"."""
        role = self.graph.roles[name]
        return WEIGHTS if self.weights[self._rows[name]] and role not in AUXILIARY_ROLES else role

    def drawn_as(self, name: str) -> str:
        """Return the node that is drawn for `name`. For a constant or hidden weight, this is its consumer."""
        consumers = self.graph.wiring.consumers
        for _ in range(_MAX_READ_CHAIN):
            row = self._rows[name]
            if self._shown[row] or not consumers[name] or not (self.weights[row] or self._constants[row]):
                break
            name = max(consumers[name], key=lambda reader: (self.is_shown(reader), self.switch_for(reader) == WEIGHTS))
        return name

    def contents(self, box: Box) -> list[str]:
        """Return all the nodes in a box, including hidden ones. In a split scope, each hidden node is in one piece."""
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
        # The character "0" sorts directly after "/".
        start, end = (bisect_left(self._sorted, scope + after) for after in "/0")
        return self._sorted[start:end] + ([scope] if scope in self._rows else [])

    def _anchor(self, scope: str) -> str | None:
        """Return the first visible node in a scope or, if it has none, in the nearest enclosing scope."""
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
        """Return the boxes to open initially.

        A box that contains most of the layers is opened, because a drawing of only input, model and output is not
        useful.
        """
        has_layers = bool(self.describer.layers(self.root))

        def work(box: Box) -> int:
            return len(self.describer.layers(box) if has_layers else box.members)

        opened: set[Box] = set()
        leaves, total = self.children(self.root), work(self.root)
        is_tiny = len(leaves) <= 3 and len(self.root.members) <= _MANY_BOXES
        while closed := [box for box in leaves if box.grouping in _WRAPPERS]:
            largest = max(closed, key=work)
            others, inside = [box for box in leaves if box is not largest], self.children(largest)
            # The more boxes there are already, the more of the work a box must contain to be opened.
            is_most = work(largest) >= total * (0.5 if len(leaves) <= _FEW_BOXES else 0.9) or len(leaves) <= 2
            room = MAX_BOXES if len(leaves) <= 3 else _MANY_BOXES
            if not is_tiny and not (is_most and len(others) + len(inside) <= room):
                break
            opened.add(largest)
            leaves = others + inside
        return opened

    def box_of(self, name: str) -> Box | None:
        """Return the box of a node, or None if the node is hidden."""
        box = self.root if self.is_shown(name) else None
        while box and not box.is_node:
            box = next((child for child in self.children(box) if name in child.members), None)
        return box

    def box_of_scope(self, scope: str) -> Box | None:
        """Return the largest box that has only nodes of a name scope, or None if all of them are hidden."""
        inside = set(filter(self.is_shown, self._in_scope(scope)))
        node = self.box_of(self.flow.in_order(list(inside))[0]) if inside else None
        return next((box for box in node.lineage()[1:] if inside.issuperset(box.members)), None) if node else None

    def counterpart(self, other: Box) -> Box | None:
        """Return the box that corresponds to a box from another folding of the same graph, if there is one."""
        held = next(filter(self.is_shown, other.members), None)
        lineage = node.lineage() if held and (node := self.box_of(held)) else []
        return next((box for box in lineage if (box.name or box.label) == (other.name or other.label)), None)

    def _fold(self, box: Box) -> list[Box]:
        if box.grouping is Grouping.SERIES and box.parts:
            return self._in_pages(box.parts)
        if (boxes := box.parts) is None:
            groups = name_groups(box, self.flow)
            if len(groups) > _MAX_ANALYSED_BOXES:
                return self._pages_of_nodes(box)
            boxes = named_boxes(groups, box.scope)
        if len(boxes) > _PREFERRED_BOXES and box is self.root:
            boxes = self._by_role(boxes)
        if len(boxes) > _PREFERRED_BOXES and not box.parts:
            boxes = self._by_similarity(boxes, is_top=box is self.root)
        if len(boxes) > _MAX_UNFOLDED_BOXES.get(box.grouping, _PREFERRED_BOXES):
            boxes = Blocks(Level(boxes, self.flow), self.describer).folded(_PREFERRED_BOXES)
        if len(boxes) > _PREFERRED_BOXES and box.grouping is Grouping.GROUP:
            boxes = Level(boxes, self.flow).with_series(self._series_name)
        if len(boxes) == 1 and boxes[0].parts:
            boxes = boxes[0].parts
        return self._in_pages(boxes)

    def _by_similarity(self, boxes: list[Box], is_top: bool) -> list[Box]:
        """Group the ops that have no scope, and then group numbered siblings."""
        if len(boxes) > (_PREFERRED_BOXES if is_top else MAX_BOXES):
            groups = Level(boxes, self.flow).unscoped_groups()
            titles = (self.describer.title(box.members[0] for box in group) for group in groups)
            boxes = [enclose(Grouping.GROUP, title, group) for title, group in zip(titles, groups, strict=True)]
        return Level(boxes, self.flow).with_series(self._series_name)

    def _series_name(self, box: Box) -> str | None:
        """Return the name of a box's series, or None for a single layer. Converters name those after any fused op."""
        return None if box.is_node and self.describer.layers(box) else stem(box)

    def _by_role(self, boxes: list[Box]) -> list[Box]:
        roles, columns = self.graph.role_column, self.graph.columns
        is_onward = roles.among("input")[self.flow.targets]
        onward = Edges(len(columns), self.flow.sources[is_onward], self.flow.targets[is_onward])
        batching = onward.reach(roles.among("augmentation"))

        def title(box: Box) -> str | None:
            role = Counter(map(self.graph.roles.__getitem__, box.members)).most_common(1)[0][0]
            is_batching = role == "input" and batching[columns.rows_of(box.members)].any()
            return _ROLE_TITLES.get("batching" if is_batching else role)

        merged = [enclose(Grouping.GROUP, name or "", parts) for name, parts in Level(boxes, self.flow).groups(title)]
        number_pieces(merged)
        return merged

    def _in_pages(self, boxes: list[Box]) -> list[Box]:
        """Split a level that is still too large into pages of boxes, in execution order."""
        if len(boxes) <= MAX_BOXES:
            return boxes
        pages = _pages(Level(boxes, self.flow).boxes)
        return [enclose(Grouping.PAGE, f"{page[0].label} … {page[-1].label}", page) for page in pages]

    def _pages_of_nodes(self, box: Box) -> list[Box]:
        pages, start = _pages(self.flow.in_order(box.members)), len(box.scope)
        return [Box(Grouping.PAGE, f"{page[0][start:]} … {page[-1][start:]}", page, scope=box.scope) for page in pages]


def _pages(items: list[Item]) -> list[list[Item]]:
    size = max(MAX_BOXES // 2, math.ceil(len(items) / (MAX_BOXES // 2)))
    return [items[start : start + size] for start in range(0, len(items), size)]


def _constants(graph: Graph) -> Mask:
    """Return a mask of the constants and their reads. In a small graph, unused constants are drawn, so are excluded."""
    has_op, wiring = graph.columns.has_op, graph.wiring
    reads = has_op({"Identity", "Dequantize", "DEQUANTIZE", "DENSIFY"}) & (wiring.backward.counts > 0)
    found: Mask = has_op({"Const"}) | ~wiring.forward.reach(~reads & ~has_op({"Const"}))
    return found if len(graph) > 5 * MAX_BOXES else found & (wiring.forward.counts > 0)


def _weights(graph: Graph) -> Mask:
    """Return a mask of the variables and the nodes computed from them without input data, such as regularisers."""
    return graph.is_learned & ~graph.is_fed & graph.is_fed.any()
