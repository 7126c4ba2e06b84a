"""Replaces a non-max suppression for each class with one CombinedNonMaxSuppression."""

from collections.abc import Collection

import numpy as np

from tfexplore.graph.edit import GraphEditor, constant_node, extract
from tfexplore.graph.graph import Graph
from tfexplore.graph.tensors import DTYPE_NUMBERS, Array
from tfexplore.protos.messages import GraphDef, NodeDef
from tfexplore.tuning.per_class_nms import Field, PerClassNms, find_per_class_nms

_FIRST_ANCHOR_SCORE = 1024  # This passes any score threshold, and float32 still counts exactly from it.


def combine_nms(graph: Graph, outputs: Collection[str]) -> GraphDef | None:
    """Return a copy with the same detections in the same order, or None if the graph has no unrolled suppression."""
    editor, found = GraphEditor(graph), list(find_per_class_nms(graph))
    for unrolled in found:
        _replace(unrolled, _NodeWriter(editor, f"{unrolled.first.name}/combined", unrolled.scores.node))
    return extract(Graph(editor.proto), outputs) if found else None


class _NodeWriter:
    """Adds nodes under one scope. Its constants wait for `anchor`, which puts them in the same loop as that node."""

    def __init__(self, editor: GraphEditor, scope: str, anchor: str) -> None:
        self._editor, self._scope, self._anchor = editor, scope, anchor

    def add(self, op: str, *inputs: str | Array, name: str = "", **types: str) -> str:
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        node = NodeDef(name=name or self._new_name(op), op=op, input=names)
        for attr, dtype in types.items():
            node.attr[attr].type = DTYPE_NUMBERS[dtype]
        if op == "CombinedNonMaxSuppression":
            node.attr["clip_boxes"].b = False
        self._editor.put(node)
        return node.name

    def gather(self, values: str, indices: str | Array, dtype: str = "float32", name: str = "") -> str:
        return self.add(
            "GatherV2", values, indices, _ints(0), name=name, Tparams=dtype, Tindices="int32", Taxis="int32"
        )

    def _constant(self, value: Array) -> str:
        node = constant_node(self._new_name("Const"), value)
        node.input.append(f"^{self._anchor}")
        self._editor.put(node)
        return node.name

    def _new_name(self, op: str) -> str:
        return f"{self._scope}/{op}_{len(self._editor.proto.node)}"


def _ints(value: object) -> Array:
    return np.array(value, np.int32)


def _floats(value: float) -> Array:
    return np.array(value, np.float32)


def _replace(unrolled: PerClassNms, nodes: _NodeWriter) -> None:
    classes = len(unrolled.joins[Field.BOXES].sources) - 1
    boxes, scores = _candidates(unrolled, nodes, classes)
    combined = nodes.add(
        "CombinedNonMaxSuppression",
        nodes.add("Reshape", boxes, _ints([1, -1, 1, 4]), T="float32"),
        nodes.add("ExpandDims", scores, _ints(0), T="float32"),
        _ints(unrolled.max_per_class),
        _ints(unrolled.max_per_class * classes),
        _floats(unrolled.iou_threshold),
        _floats(unrolled.score_threshold),
    )
    boxes, scores, labels = (nodes.add("Squeeze", f"{combined}:{port}", T="float32") for port in range(3))
    count = nodes.add("Squeeze", f"{combined}:3", T="int32")
    # The op sorts by score and pads. A stable sort of the valid rows by class restores the order of the concatenation.
    valid_labels = nodes.gather(labels, nodes.add("Range", _ints(0), count, _ints(1)))
    order = nodes.add("TopKV2", nodes.add("Neg", valid_labels, T="float32"), count, T="float32")
    for field, values in ((Field.BOXES, boxes), (Field.SCORES, scores), (Field.LABELS, labels)):
        nodes.gather(values, f"{order}:1", name=unrolled.joins[field].name)


def _candidates(unrolled: PerClassNms, nodes: _NodeWriter, classes: int) -> tuple[str, str]:
    """Return the boxes that reach the suppression whatever their scores, and their scores for all classes.

    The first class's own nodes clip and drop the boxes. They get each anchor's number in place of its score, so that
    the "scores" that reach the suppression say which anchors are left.
    """
    scores, first = str(unrolled.scores), _floats(_FIRST_ANCHOR_SCORE)
    anchors = nodes.gather(nodes.add("Shape", scores, T="float32"), _ints(0), "int32")
    numbers = nodes.add("Cast", nodes.add("Range", _ints(0), anchors, _ints(1)), SrcT="int32", DstT="float32")
    nodes.add("Add", numbers, first, name=unrolled.column.name, T="float32")
    boxes, left = map(str, unrolled.first.sources[:2])
    kept = nodes.add("Cast", nodes.add("Sub", left, first, T="float32"), SrcT="float32", DstT="int32")
    return boxes, nodes.add(
        "Slice", nodes.gather(scores, kept), _ints([0, 0]), _ints([-1, classes]), T="float32", Index="int32"
    )
