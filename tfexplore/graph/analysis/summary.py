"""A graph at a glance."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from tfexplore.graph import op_types
from tfexplore.graph.analysis.flops import batch_size, uncounted
from tfexplore.graph.analysis.parameters import sort_parameters
from tfexplore.graph.analysis.roles import RoleColumn
from tfexplore.graph.op_types import Category
from tfexplore.graph.structure import Node, Structure
from tfexplore.graph.tensors import Tensor, numpy_dtype
from tfexplore.utils.formatting import counted, listed, scaled, shape_text

_AUGMENTS = "Random ops seem to change images here. Step through them with %tfexplore augment or tx.load_pipeline()."


class GraphSummary(dict[str, Any]):
    """Plain data, ready for JSON, that prints as a short report."""

    def __repr__(self) -> str:
        lines = [f"{label:<11} {text}" for label, text in self.lines().items()]
        return "\n".join([self["name"], *lines, *(f"Note: {note}" for note in self["notes"])])

    def lines(self) -> dict[str, str]:
        """The report's lines by their labels."""

        def ends(nodes: list[dict[str, Any]]) -> str:
            return listed([f"{end['name']} ({_end_text(end)})" for end in nodes], 5) or "none found"

        def tally(counts: dict[str, int]) -> str:
            return listed([f"{name} {count:,}" for name, count in counts.items()], 9)

        lines = {
            "Size": self._size(),
            "Inputs": ends(self["inputs"]),
            "Outputs": ends(self["outputs"]),
            "Parameters": self._parameters(),
            "FLOPs": self._flops(),
            "Signatures": ", ".join(name for name in self["signatures"] if not name.startswith("__")),
            "Roles": tally(self["roles"]),
            "Ops": tally(self["ops"]),
            "Devices": tally(self["devices"]),
        }
        return {label: text for label, text in lines.items() if text}

    def _size(self) -> str:
        text = f"{counted(self['nodes'], 'node')}, {counted(self['edges'], 'edge')}"
        if self["functions"]:
            text += f"; {counted(self['functions'], 'function')} of {counted(self['function_nodes'], 'node')}"
        return text

    def _parameters(self) -> str:
        others = {
            "fixed_params": "not trained",
            "statistics_params": "in moving statistics",
            "optimizer_params": "of other state, such as an optimizer's",
        }
        counts = [f"{self[key]:,} {words}" for key, words in others.items() if self[key]]
        text = ", ".join([f"{self['trained_params']:,} trained", *counts])
        state = "frozen" if self["frozen"] else f"in {counted(self['variables'], 'variable')}"
        return f"{text}; {scaled(self['weight_bytes'], 'B')}, {state}"

    def _flops(self) -> str:
        if not self["flops"]:
            return "unknown, for lack of shapes" if self["flops_unknown"] else ""
        text = f"{scaled(self['flops'])} in convolutions and matrix products"
        if self["gradient_flops"]:
            text += f", of which {scaled(self['gradient_flops'])} are gradients"
        if self["batch"]:
            text += f", at batch {self['batch']:,}"
        if self["flops_unknown"]:
            text += f"; {self['flops_unknown']:,} more, of unknown size or in loops, are left out"
        return f"at least {text}" if self["flops_unknown"] else text


def summarize(
    graph: Structure,
    *,
    roles: RoleColumn,
    params: Mapping[str, int],
    flops: Mapping[str, int],
    inputs: list[str],
    outputs: list[str],
    notes: list[str],
) -> GraphSummary:
    counts = sort_parameters(graph, roles, params)
    functions = graph.parts[1:]
    ops: Counter[str] = Counter()
    devices: Counter[str] = Counter()
    for part in graph.parts:
        ops.update({op: len(names) for op, names in part.by_op.items() if op != op_types.ARGUMENT})
        devices.update(part.columns.devices)
    return GraphSummary(
        name=graph.name,
        nodes=len(graph),
        edges=graph.columns.input_count,
        functions=len(functions),
        function_nodes=sum(map(len, functions)),
        inputs=[_describe(name, graph) for name in inputs],
        outputs=[_describe(name, graph) for name in outputs if Tensor.named(name).node in graph],
        frozen=not graph.weights,
        variables=len(graph.weights),
        **counts._asdict(),
        other_params=sum(counts) - counts.trained_params,
        weight_bytes=_weight_bytes(graph, params),
        flops=_total_flops(graph, flops, outputs) or None,
        gradient_flops=sum(count for name, count in flops.items() if roles[name] == "gradient"),
        batch=batch_size(graph),
        flops_unknown=uncounted(graph),
        signatures=graph.packaging.signatures,
        roles=dict(Counter(roles.counts()).most_common()),
        ops=dict(ops.most_common()),
        devices=dict(devices.most_common()),
        notes=[*notes, _AUGMENTS] if _seems_to_augment(graph, roles) else list(notes),
    )


def _seems_to_augment(graph: Structure, roles: RoleColumn) -> bool:
    """A quick sign; finding the pipeline takes longer than drawing the graph."""
    if not graph.is_function and roles.among("augmentation").any():
        return True
    return any(
        part.is_function and part.of_any(op_types.DRAWS) and part.of_category(Category.IMAGE) for part in graph.parts
    )


def _total_flops(graph: Structure, flops: Mapping[str, int], outputs: list[str]) -> int:
    """Each signature of a TensorFlow 2 SavedModel calls its own copy of the model, so only the first counts."""
    repeats = {name for name in graph.packaging.served("outputs") if name in graph and graph[name].calls}
    return sum(count for name, count in flops.items() if name not in repeats or name == outputs[0])


def _describe(name: str, graph: Structure) -> dict[str, Any]:
    """An iterator or a reader gives several tensors; `dtype` and `shape` are those of the first."""
    node = graph[name]
    described = {"name": name, "dtype": node.dtype, "shape": node.shape}
    tensors = [{"dtype": dtype, "shape": node.shape_at(port)} for port, dtype in enumerate(node.dtypes)]
    return (
        described | {"tensors": tensors} if tensors[1:] and not graph.packaging.format.names_every_tensor else described
    )


def _end_text(end: dict[str, Any]) -> str:
    if "tensors" not in end:
        return ", ".join(filter(None, [end["dtype"], shape_text(end["shape"])]))
    widest = max(end["tensors"], key=lambda tensor: (len(tensor["shape"] or ()), (tensor["shape"] or ())[-1:] == (3,)))
    return f"{len(end['tensors'])} tensors, such as {_end_text(widest)}"


def _weight_bytes(graph: Structure, params: Mapping[str, int]) -> int:
    if graph.packaging.weight_bytes is not None:
        return sum(graph.packaging.weight_bytes.values())
    return sum(count * _item_bytes(graph[name]) for name, count in params.items())


def _item_bytes(node: Node) -> int:
    dtype = numpy_dtype(node.dtype or "")
    return dtype.itemsize if dtype is not None else 0
