"""Comparison of two graphs. The order of nodes, attributes and control inputs is ignored."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

import numpy as np
import pandas as pd

from tfexplore import protos
from tfexplore.errors import TfExploreError
from tfexplore.graph.analysis.alignment import aligned
from tfexplore.graph.analysis.renumbering import stem
from tfexplore.graph.analysis.variables import overwritten_note, stored_values
from tfexplore.graph.structure import Node, Structure
from tfexplore.graph.tensors import Array
from tfexplore.protos.messages import AttrValue, GraphDef
from tfexplore.utils.displaying import Displayable
from tfexplore.utils.formatting import number, shape_text, shorten_middle
from tfexplore.utils.text_columns import TEXT

CHANGES = ("added", "removed", "changed")
_NUMBERED_ATTRS = ("shared_name", "debug_name", "_user_specified_name", "_class")  # These repeat the name of a node.


class GraphDiff(Displayable):
    """The changes from one graph to another, as returned by `before.diff(after)`.

    Attributes:
        nodes: A table with one row per difference. Columns: name, change (added, removed or changed), detail, function.
        notes: What could not be compared.
    """

    def __init__(self, before: Structure, after: Structure) -> None:
        self.before, self.after = before, after
        self.notes = list(filter(None, map(overwritten_note, (before, after))))
        before = self._aligned = aligned(before, after)
        top = [*_rows(before.by_name, after.by_name), *([] if self.notes else _checkpoint_rows(before, after))]
        rows: list[tuple[str | None, ...]] = [(*row, None) for row in top]
        if not before.is_function:
            for name in dict.fromkeys([*before.functions, *after.functions]):
                rows += [(*row, name) for row in _rows(_nodes_of(name, before), _nodes_of(name, after))]
        self.nodes = pd.DataFrame(rows, columns=["name", "change", "detail", "function"]).astype(TEXT)

    def __repr__(self) -> str:
        return f"<Diff: {self.tally}>"

    @property
    def tally(self) -> str:
        """The numbers of added, removed and changed nodes, as text."""
        counts = self.nodes["change"].value_counts()
        tally = ", ".join(f"{counts.get(change, 0):,} {change}" for change in CHANGES)
        return " ".join([f"{tally}, without the weights.", *self.notes]) if self.notes else tally

    def union(self) -> GraphDef:
        """Return the second graph with the removed nodes and functions added back, to draw both together."""
        before, proto = self._aligned, GraphDef()
        proto.CopyFrom(self.after.proto)
        proto.node.extend(node.proto for name, node in before.by_name.items() if name not in self.after)
        kept = {function.signature.name: function for function in proto.library.function}
        for function in before.proto.library.function:
            if (name := function.signature.name) in kept:
                kept[name].node_def.extend(n for n in function.node_def if n.name not in self.after.functions[name])
            else:
                proto.library.function.append(function)
        return proto


def _nodes_of(function: str, graph: Structure) -> Mapping[str, Node]:
    return graph.functions[function].by_name if function in graph.functions else {}


def _rows(before: Mapping[str, Node], after: Mapping[str, Node]) -> Iterator[tuple[str, str, str]]:
    for name, node in after.items():
        if name not in before:
            yield name, "added", node.op
        elif node.proto != before[name].proto and (detail := "; ".join(_differences(before[name], node))):
            yield name, "changed", detail
    yield from ((name, "removed", node.op) for name, node in before.items() if name not in after)


def _checkpoint_rows(before: Structure, after: Structure) -> Iterator[tuple[str, str, str]]:
    """Yield a row for each variable whose saved values differ. Variables that already have a row are skipped."""
    checkpoints = {before.packaging.checkpoint, after.packaging.checkpoint}
    if None in checkpoints or len(checkpoints) == 1:
        return
    shared = {name for name in after.variables if name in before and not any(_differences(before[name], after[name]))}
    old, new = stored_values(before, shared), stored_values(after, shared)
    for name in filter(old.__contains__, new):
        if change := _values_change(old[name], new[name], "value"):
            yield name, "changed", change


def _differences(old: Node, new: Node) -> Iterator[str]:
    if old.op != new.op:
        yield f"op {old.op} → {new.op}"
    if (old.sources, set(old.controls)) != (new.sources, set(new.controls)):
        yield f"inputs {', '.join(old.proto.input) or 'none'} → {', '.join(new.proto.input) or 'none'}"
    if old.device != new.device:
        yield f"device {old.device} → {new.device}"
    before, after = _attrs(old), _attrs(new)
    for name in sorted(before.keys() | after.keys()):
        only_one_records_shapes = name == "_output_shapes" and not (name in before and name in after)
        is_renumbered = name in _NUMBERED_ATTRS and stem(str(old.attr(name))) == stem(str(new.attr(name)))
        # TensorFlow renumbers _gradient_op_type at each save.
        if (
            before.get(name) == after.get(name)
            or only_one_records_shapes
            or is_renumbered
            or name == "_gradient_op_type"
        ):
            continue
        if not all(name in attrs and attrs[name].HasField("tensor") for attrs in (before, after)):
            yield f"attribute {name} {_attr_text(old, name)} → {_attr_text(new, name)}"
        elif change := _weights_change(old, new, name):
            yield change


def _attrs(node: Node) -> dict[str, AttrValue]:
    """Return a node's attributes with the default values filled in, because exporters may remove them."""
    declared = definition.attr if (definition := protos.op_definitions().get(node.op)) else ()
    defaults = {attr.name: attr.default_value for attr in declared if attr.HasField("default_value")}
    return defaults | dict(node.proto.attr)


def _attr_text(node: Node, name: str) -> str:
    with suppress(TfExploreError):
        return shorten_middle(str(node.attr(name, "unset")), 60)
    return "unreadable"


def _weights_change(old: Node, new: Node, name: str) -> str | None:
    """Describe the change in a tensor attribute. Decoded values are compared, because encodings may differ."""
    try:
        return _values_change(old.attr(name), new.attr(name), name)
    except TfExploreError:
        return "weights differ"


def _values_change(before: Array, after: Array, name: str) -> str | None:
    what = "weights" if name == "value" else f"{name}s"  # For example, the "scales" of a quantised tensor.
    if (before.shape, before.dtype) != (after.shape, after.dtype):
        return f"{what} {before.dtype} {shape_text(before.shape)} → {after.dtype} {shape_text(after.shape)}"
    differing = (before != after) & ((before == before) | (after == after))  # Two NaNs count as equal.
    if not np.any(differing):
        return None
    if before.size <= 4 or before.dtype.kind in "OSc":
        old, new = shorten_middle(str(before), 60), shorten_middle(str(after), 60)
        return f"{name} {old} differs in a part that is not shown" if old == new else f"{name} {old} → {new}"
    largest = np.abs(before[differing].astype(float) - after[differing].astype(float)).max()
    return f"{what} differ in {differing.sum():,} of {before.size:,} values, by up to {number(largest)}"
