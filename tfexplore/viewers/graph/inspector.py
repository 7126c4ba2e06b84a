"""What the graph viewer says about the selected node or box."""

from collections import Counter
from typing import Any

import numpy as np

from tfexplore.drawing.colouring import parameters
from tfexplore.drawing.folding import Folding
from tfexplore.drawing.hierarchy import Box
from tfexplore.errors import TfExploreError
from tfexplore.graph.analysis.origins import Origins, Place
from tfexplore.graph.analysis.variables import stored_values
from tfexplore.graph.graph import Graph
from tfexplore.graph.structure import Node
from tfexplore.graph.tensors import Array, Tensor
from tfexplore.utils.formatting import counted, listed, number, shape_text, shortened
from tfexplore.viewers.graph.state import Details, Neighbours, ValueView
from tfexplore.viewers.graph.statistics import statistics

_MOST_NEIGHBOURS = 100
_INFER = "Some shapes are unknown. Under Inputs, give any open sizes and have TensorFlow work out the rest."


def about_graph(graph: Graph) -> Details:
    summary = graph.summary()
    hints = [_INFER] if summary["flops_unknown"] and graph.packaging.format.uses_tensorflow_ops else []
    return {"title": graph.name, "facts": list(summary.lines().items()), "notes": [*summary["notes"], *hints]}


def about_box(box: Box, folding: Folding) -> Details:
    graph, params = folding.graph, int(parameters(folding).total(box.members))
    facts = {
        "Holds": f"{counted(len(box.members), 'op')}; {len(folding.contents(box)):,} nodes with those not drawn",
        "Parameters": f"{params:,}" if params else "",
        "Roles": _tally([graph.roles[name] for name in box.members]),
        "Ops": _tally(list(map(graph.columns.op_of, box.members))),
    }
    return {"title": box.name or box.label, "facts": [(label, text) for label, text in facts.items() if text]}


def about_node(node: Node, graph: Graph, whole: Graph) -> Details:
    """`graph` is the node's own, which may be a function of `whole`."""
    shape = "" if node.shape is None else shape_text(node.shape)
    facts = {
        "Op": node.op,
        "Role": graph.roles[node.name],
        "Type": node.dtype,
        "Shape": shape,
        "Device": node.device,
    }
    details: Details = {
        "title": node.name,
        "isNode": True,
        "facts": [(label, text) for label, text in facts.items() if text],
        "attrs": [
            (name, _attr_text(node, name)) for name in sorted(node.proto.attr) if name != "value" or node.op != "Const"
        ],
        "inputs": _neighbours(graph, node.inputs, node.controls),
        "consumers": _neighbours(graph, node.consumers, []),
        "functions": node.calls,
    }
    try:
        if (value := _variable_value(node, whole) if _is_variable(node) else node.value) is not None:
            details["value"] = about_values(value)
            if node.quantization:
                details["realValue"] = about_values(node.quantization.real(value))
    except TfExploreError as error:
        details["notes"] = [str(error)]
    return details


def _is_variable(node: Node) -> bool:
    return node.op == "ReadVariableOp" or node.name in node.graph.weights


def _variable_value(node: Node, whole: Graph) -> Array | None:
    """None also for an argument that stands for several variables in turn."""
    variables = Origins(whole).at_top([Place(node.graph.name if node.graph.is_function else None, Tensor(node.name))])
    return stored_values(whole, variables).get(variables[0]) if len(variables) == 1 else None


def about_values(values: Array) -> ValueView:
    details: ValueView = {"text": _array_text(values)}
    if stats := statistics(values):
        faults = {"NaN": stats.nans, "infinite": stats.infinities}
        details["warning"] = ", ".join(f"{count:,} {fault}" for fault, count in faults.items() if count)
        if values.size > 8:
            figures = {name: number(getattr(stats, name)) for name in ("min", "max", "mean", "std")}
            details |= {"figures": figures | {"zeros": f"{stats.zeros:,}"}, "histogram": stats.histogram}
    return details


def _tally(names: list[str]) -> str:
    return listed([f"{name} {count:,}" for name, count in Counter(names).most_common()], 8)


def _neighbours(graph: Graph, names: list[str], controls: list[str]) -> Neighbours:
    def remark(name: str) -> str:
        if name not in graph:
            return "missing from the file"
        node = graph[name]
        if node.op == "Const" and len(node.shape or ()) <= 1 and all((size or 0) <= 8 for size in node.shape or ()):
            return f"= {shortened(_attr_text(node, 'value'), 60)}"
        return node.op + (f" {shape_text(node.shape)}" if node.shape else "")

    shown = []
    for name in names[:_MOST_NEIGHBOURS]:
        shown.append((name, f"{remark(name)} (control)" if name in controls else remark(name), name in graph))
    return {"shown": shown, "count": len(names)}


def _attr_text(node: Node, name: str) -> str:
    try:
        return shortened(_text(node.attr(name)), 600)
    except TfExploreError as error:
        return str(error)


def _text(value: object) -> str:
    match value:
        case np.ndarray():
            return _array_text(value)
        case tuple():
            return shape_text(value)
        case list():
            return f"[{', '.join(map(_text, value))}]"
    return "unknown" if value is None else str(value)


def _array_text(values: Array) -> str:
    if not values.ndim and values.dtype != object:
        return str(values)
    if values.ndim > 2 and values.size > 24:
        return f"{_array_text(values.reshape(-1))}\n(flattened)"
    strings: Any = {"object": lambda text: repr(text[:200].decode(errors="replace"))}
    return np.array2string(values, 44, 5, separator=", ", threshold=24, edgeitems=3, formatter=strings)[:2000]
