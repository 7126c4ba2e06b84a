"""Recognises non-max suppression that is unrolled for each class, as the Object Detection API exports it.

Each class takes its column of the scores, may drop and clip boxes, and runs its own suppression. The classes' boxes,
scores and labels are then concatenated.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from tfexplore.graph import op_types
from tfexplore.graph.graph import Graph
from tfexplore.graph.structure import Node
from tfexplore.graph.tensors import Tensor

_SUPPRESSIONS = op_types.OpSet(r"NonMaxSuppressionV[23]")
_SELECTING = op_types.GATHERS | op_types.SELECTS | op_types.OpSet("Identity")


class Field(Enum):
    BOXES = auto()
    SCORES = auto()
    LABELS = auto()


class PerClassNms(NamedTuple):
    first: Node  # The suppression of the first class.
    column: Node  # That class's scores, as a vector with one score for each anchor.
    scores: Tensor  # The scores of all classes, with the shape (anchors, classes).
    score_threshold: float
    iou_threshold: float
    max_per_class: int
    joins: dict[Field, Node]  # The nodes that concatenate the classes.


class _OneClass(NamedTuple):
    number: int
    suppression: Node
    column: Node
    settings: tuple[Tensor, float, float, int]  # The last four fields of PerClassNms but `joins`.


def find_per_class_nms(graph: Graph) -> Iterator[PerClassNms]:
    groups = defaultdict(list)
    for one in filter(None, (_read_class(graph[name]) for name in graph.of_any(_SUPPRESSIONS))):
        groups[one.settings].append(one)
    for settings, group in groups.items():
        classes = sorted(group, key=lambda one: one.number)
        is_complete = len(classes) > 1 and [one.number for one in classes] == list(range(len(classes)))
        if is_complete and (joins := _joins(graph, [one.suppression for one in classes])):
            yield PerClassNms(classes[0].suppression, classes[0].column, *settings, joins)


def _read_class(suppression: Node) -> _OneClass | None:
    graph = suppression.graph
    column = _origin(graph[suppression.inputs[1]])
    selection = graph[column.inputs[0]] if column.op == "Reshape" else column
    start = graph[selection.inputs[1]].value if selection.op == "Slice" else None
    limit, iou, *lowest = (graph[tensor.node] for tensor in suppression.sources[2:])
    comparisons = [graph[name] for name in column.consumers if graph[name].op == "Greater"]
    lowest += [graph[comparison.inputs[1]] for comparison in comparisons]
    limits = [graph[name] for name in limit.inputs if graph[name].op == "Const"] if limit.op == "Minimum" else [limit]
    if start is None or start.shape != (2,) or len(limits) != 1 or {n.op for n in (*limits, iou, *lowest)} != {"Const"}:
        return None
    threshold = max(map(_number, lowest), default=-np.inf)
    settings = selection.sources[0], threshold, _number(iou), int(_number(limits[0]))
    return _OneClass(int(start[1]), suppression, column, settings)


def _number(constant: Node) -> float:
    return float(np.asarray(constant.value))


def _origin(node: Node, is_end: Callable[[Node], bool] = lambda _: False) -> Node:
    """Return the node whose values `node` is a selection of."""
    while node.op in _SELECTING and not is_end(node):
        node = node.graph[node.inputs[1 if node.op in op_types.SELECTS else 0]]
    return node


def _joins(graph: Graph, suppressions: list[Node]) -> dict[Field, Node] | None:
    """Return the concatenations of boxes, scores and labels, or None if the classes have other results too."""
    concats = set(graph.of_op("ConcatV2"))
    joins = {name for name in concats if len(graph[name].sources) == len(suppressions) + 1}
    after_first, after_last = (
        graph.wiring.downstream([each.name], joins) for each in (suppressions[0], suppressions[-1])
    )
    found = {}
    for join in (graph[name] for name in joins & after_first & after_last):
        parts = [graph[tensor.node] for tensor in join.sources[:-1]]
        fields = {_field(part, suppressions[number], number) for number, part in enumerate(parts)}
        if len(fields) > 1 or (field := fields.pop()) is None or field in found:
            return None
        found[field] = join
    return found if len(found) == len(Field) else None


def _field(part: Node, suppression: Node, number: int) -> Field | None:
    graph = part.graph
    if part.op in op_types.ADDITIONS and graph[part.inputs[0]].op == "ZerosLike":
        return Field.LABELS if np.array_equal(np.asarray(graph[part.inputs[1]].value), number) else None
    inputs = dict(zip(suppression.inputs[:2], (Field.BOXES, Field.SCORES), strict=True))
    return inputs.get(_origin(part, lambda node: node.name in inputs).name)
