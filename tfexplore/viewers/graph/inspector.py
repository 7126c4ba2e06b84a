"""The details that the graph viewer shows for the selected node or box."""

from collections import Counter
from collections.abc import Collection
from typing import Any

import numpy as np

from tfexplore.drawing.colouring import parameters
from tfexplore.drawing.folding import Folding
from tfexplore.drawing.hierarchy import Box
from tfexplore.errors import TfExploreError
from tfexplore.graph.analysis.origins import Origins, Place
from tfexplore.graph.analysis.summary import tally
from tfexplore.graph.analysis.variables import stored_values, variables_behind
from tfexplore.graph.graph import Graph
from tfexplore.graph.structure import Node
from tfexplore.graph.tensors import Array, Tensor
from tfexplore.utils.formatting import format_count, number, shape_text, shorten_middle
from tfexplore.viewers.graph.state import Details, Neighbours, ValueView
from tfexplore.viewers.graph.statistics import statistics

_MAX_NEIGHBOURS, _MAX_WEIGHTS = 100, 16
_INFER_HINT = "Some shapes are unknown. To compute them, open Inputs, enter any missing shapes and click Infer shapes."


def graph_details(graph: Graph) -> Details:
    summary = graph.summary()
    hints = [_INFER_HINT] if summary["flops_unknown"] and graph.packaging.format.uses_tensorflow_ops else []
    return {"title": graph.name, "facts": list(summary.lines().items()), "notes": [*summary["notes"], *hints]}


def box_details(box: Box, folding: Folding) -> Details:
    graph, params = folding.graph, int(parameters(folding).total(box.members))
    facts = {
        "Contains": f"{format_count(len(box.members), 'op')} ({len(folding.contents(box)):,} including hidden nodes)",
        "Parameters": f"{params:,}" if params else "",
        "Roles": tally(Counter(graph.roles[name] for name in box.members)),
        "Ops": tally(Counter(map(folding.describer.op_title, box.members))),
    }
    return {
        "title": box.name or box.label,
        "facts": [(label, text) for label, text in facts.items() if text],
        "weights": _weights_of(box.members, folding),
    }


def _weights_of(nodes: Collection[str], folding: Folding) -> list[tuple[str, str]]:
    """Return the title and shape of each weight that the nodes read, unless they are more than a layer would have."""
    graph, titles, nodes = folding.graph, folding.describer.weight_titles, set(nodes)
    readers = {weight: [folding.drawn_as(weight), *graph[weight].consumers] for weight in titles}
    weights = [weight for weight in titles if nodes != {weight} and not nodes.isdisjoint(readers[weight])]
    if not weights or len(weights) > _MAX_WEIGHTS:
        return []
    variables = variables_behind(graph)
    shapes = ((graph.owner or graph)[variables[weight]].shape for weight in weights)
    return [(titles[weight], shape_text(shape or ())) for weight, shape in zip(weights, shapes, strict=True)]


def node_details(node: Node, folding: Folding) -> Details:
    graph, describer = folding.graph, folding.describer
    # The argument through which a function receives a weight has the type and shape of a handle.
    variable = variables_behind(graph).get(node.name) if node.name in describer.weight_titles else None
    tensor = (graph.owner or graph)[variable] if variable else node
    shape = "" if tensor.shape is None else shape_text(tensor.shape)
    facts = {
        "Op": describer.op_title(node.name),
        "Role": graph.roles[node.name],
        "Type": tensor.dtype,
        "Shape": shape,
        "Device": node.device,
    }
    attr_names = [name for name in sorted(node.proto.attr) if name != "value" or node.op != "Const"]
    details: Details = {
        "title": describer.weight_titles.get(node.name, node.name),
        "isNode": True,
        "facts": [(label, text) for label, text in facts.items() if text],
        "attrs": [(name, _attr_text(node, name)) for name in attr_names],
        "weights": _weights_of([node.name], folding),
        "inputs": _neighbours(folding, node.inputs, node.controls),
        "consumers": _neighbours(folding, node.consumers, []),
        "functions": node.calls,
    }
    try:
        if (value := stored_value(node)) is not None:
            details["value"] = value_details(value)
            if node.quantization:
                details["realValue"] = value_details(node.quantization.real(value))
    except TfExploreError as error:
        details["notes"] = [str(error)]
    return details


def stored_value(node: Node) -> Array | None:
    """Return the value of a constant or variable. An argument that receives several variables has no single value."""
    if node.op != "ReadVariableOp" and node.name not in node.graph.weights:
        return node.value
    top_level = node.graph.owner or node.graph
    variables = Origins(top_level).top_level_nodes([Place(node.graph.function_name, Tensor(node.name))])
    return stored_values(top_level, variables).get(variables[0]) if len(variables) == 1 else None


def value_details(values: Array) -> ValueView:
    details: ValueView = {"text": _array_text(values)}
    if stats := statistics(values):
        non_finite = {"NaN value": stats.nans, "infinite value": stats.infinities}
        details["warning"] = ", ".join(format_count(count, noun) for noun, count in non_finite.items() if count)
        if values.size > 8:
            figures = {name: number(getattr(stats, name)) for name in ("min", "max", "mean", "std")}
            details |= {"figures": figures | {"zeros": f"{stats.zeros:,}"}, "histogram": stats.histogram}
    return details


def _neighbours(folding: Folding, names: list[str], controls: list[str]) -> Neighbours:
    graph = folding.graph

    def remark(name: str) -> str:
        if name not in graph:
            return "missing from the file"
        node = graph[name]
        if node.op == "Const" and len(node.shape or ()) <= 1 and all((size or 0) <= 8 for size in node.shape or ()):
            return f"= {shorten_middle(_attr_text(node, 'value'), 60)}"
        return folding.describer.op_title(name) + (f" {shape_text(node.shape)}" if node.shape else "")

    shown = []
    for name in names[:_MAX_NEIGHBOURS]:
        shown.append((name, f"{remark(name)} (control)" if name in controls else remark(name), name in graph))
    return {"shown": shown, "count": len(names)}


def _attr_text(node: Node, name: str) -> str:
    try:
        return shorten_middle(_text(node.attr(name)), 600)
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
    return np.array2string(values, 40, 4, separator=", ", threshold=24, edgeitems=3, formatter=strings)[:2000]
