"""A graph at a glance."""

from __future__ import annotations

import re
from collections import Counter
from typing import TYPE_CHECKING, Any

from tfexplore.graph.flops import uncounted
from tfexplore.graph.functions import ARGUMENT_OP
from tfexplore.graph.node import Node
from tfexplore.graph.ops import is_draw, op_kind
from tfexplore.graph.roles import APPLY_OPS, MACHINERY
from tfexplore.graph.tensors import numpy_dtype
from tfexplore.wording import counted, listed, scaled, shape_text

if TYPE_CHECKING:
    from tfexplore.graph.graph import Graph

_AUGMENTS = "Random ops seem to change images here. Step through them with %tfexplore augment or tx.load_pipeline()."


class Summary(dict[str, Any]):
    """Plain data, ready for JSON, that prints as a short report."""

    def __repr__(self) -> str:
        lines = [f"{label:<11} {text}" for label, text in self.lines().items()]
        return "\n".join([self["name"], *lines, *(f"Note: {note}" for note in self["notes"])])

    def lines(self) -> dict[str, str]:
        def ends(nodes: list[dict[str, Any]]) -> str:
            return listed([f"{end['name']} ({_end_text(end)})" for end in nodes], 5) or "none found"

        def tally(counts: dict[str, int]) -> str:
            return listed([f"{name} {count:,}" for name, count in counts.items()], 9)

        state = "frozen" if self["frozen"] else f"in {counted(self['variables'], 'variable')}"
        other = f", {self['other_params']:,} of optimizer state and statistics" if self["other_params"] else ""
        unsized = (
            f"; {self['flops_unknown']:,} more, of unknown size or in loops, are left out"
            if self["flops_unknown"]
            else ""
        )
        library = (
            f"; {counted(self['functions'], 'function')} of {counted(self['function_nodes'], 'node')}"
            if self["functions"]
            else ""
        )
        lines = {
            "Size": ", ".join(counted(self[f"{what}s"], what) for what in ("node", "edge")) + library,
            "Inputs": ends(self["inputs"]),
            "Outputs": ends(self["outputs"]),
            "Parameters": f"{self['trained_params']:,} trained{other}; {scaled(self['weight_bytes'], 'B')}, {state}",
            "FLOPs": f"{scaled(self['flops'])} in convolutions and matrix products{unsized}" if self["flops"] else "",
            "Signatures": ", ".join(name for name in self["signatures"] if not name.startswith("__")),
            "Roles": tally(self["roles"]),
            "Ops": tally(self["ops"]),
            "Devices": tally(self["devices"]),
        }
        return {label: text for label, text in lines.items() if text}


def summarize(graph: Graph) -> Summary:
    trained = sum(graph.params[name] for name in trained_weights(graph))
    variables = len(graph.weights)
    parts = graph.parts
    ops = sum((Counter({op: len(names) for op, names in part.by_op.items()}) for part in parts), Counter[str]())
    devices = Counter(node.proto.device for part in parts for node in part.by_name.values())
    del ops[ARGUMENT_OP], devices[""]
    return Summary(
        name=graph.name,
        nodes=len(graph),
        edges=sum(len(node.input_names) for node in graph.by_name.values()),
        functions=len(parts) - 1,
        function_nodes=sum(map(len, parts[1:])),
        inputs=[_describe(graph[name]) for name in graph.inputs],
        outputs=[_describe(graph[name]) for name in graph.outputs if name in graph],
        frozen=not variables,
        variables=variables,
        trained_params=trained,
        other_params=sum(graph.params.values()) - trained,
        weight_bytes=sum(count * _item_bytes(graph[name]) for name, count in graph.params.items()),
        flops=_total_flops(graph) or None,
        flops_unknown=uncounted(graph),
        signatures=graph.signatures,
        roles=dict(Counter(graph.roles.values()).most_common()),
        ops=dict(ops.most_common()),
        devices=dict(devices.most_common()),
        notes=graph.notes + [_AUGMENTS] * any(map(_augments, parts)),
    )


def trained_weights(graph: Graph) -> set[str]:
    """What an optimizer updates or, where there is none, the weights that the model reads."""
    applying = [graph[name] for op, names in graph.by_op.items() if re.fullmatch(APPLY_OPS, op) for name in names]
    updated = {node.sources[0].node for node in applying if node.sources} & graph.params.keys()
    declared = graph.packaging.trainable & graph.params.keys()
    return updated or set(declared) or {name for name in graph.params if graph.roles[name] not in MACHINERY}


def _augments(part: Graph) -> bool:
    """A quick sign; finding the pipeline takes longer than drawing the graph."""
    if part.is_function:
        return any(map(is_draw, part.by_op)) and any(op_kind(op) == "image" for op in part.by_op)
    return "augmentation" in part.roles.values()


def _total_flops(graph: Graph) -> int:
    """Each signature of a TensorFlow 2 SavedModel calls its own copy of the model, so only the first counts."""
    repeats = {name for name in graph.packaging.served("outputs") if name in graph and graph[name].calls}
    return sum(count for name, count in graph.flops.items() if name not in repeats or name == graph.outputs[0])


def _describe(node: Node) -> dict[str, Any]:
    """An iterator or a reader gives several tensors; `dtype` and `shape` are those of the first."""
    tensors = [{"dtype": dtype, "shape": node.shape_at(port)} for port, dtype in enumerate(node.dtypes)]
    return {"name": node.name, "dtype": node.dtype, "shape": node.shape} | ({"tensors": tensors} if tensors[1:] else {})


def _end_text(end: dict[str, Any]) -> str:
    if "tensors" not in end:
        return ", ".join(filter(None, [end["dtype"], shape_text(end["shape"])]))
    widest = max(end["tensors"], key=lambda tensor: (len(tensor["shape"] or ()), (tensor["shape"] or ())[-1:] == (3,)))
    return f"{len(end['tensors'])} tensors, such as {_end_text(widest)}"


def _item_bytes(node: Node) -> int:
    dtype = numpy_dtype(node.dtype or "")
    return dtype.itemsize if dtype is not None else 0
