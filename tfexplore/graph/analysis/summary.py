"""The summary of a graph: its size, inputs, outputs, parameters and FLOPs."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from tfexplore.graph import op_types
from tfexplore.graph.analysis.flops import batch_size, count_excluded_ops
from tfexplore.graph.analysis.parameters import count_parameters_by_kind
from tfexplore.graph.analysis.roles import RoleColumn
from tfexplore.graph.op_types import Category
from tfexplore.graph.structure import Structure
from tfexplore.graph.tensors import Tensor, numpy_dtype
from tfexplore.utils.formatting import format_count, format_list, format_si, number, shape_text

_AUGMENTATION_NOTE = "This graph seems to augment images. See the steps with %tfexplore augment or tx.load_pipeline()."


class GraphSummary(dict[str, Any]):
    """A dict of facts about a graph. It can be written as JSON, and it prints as a short report."""

    def __repr__(self) -> str:
        lines = [f"{label:<11} {text}" for label, text in self.lines().items()]
        return "\n".join([self["name"], *lines, *(f"Note: {note}" for note in self["notes"])])

    def lines(self) -> dict[str, str]:
        """Return the lines of the report, keyed by label."""

        def describe_nodes(nodes: list[dict[str, Any]]) -> str:
            return format_list([f"{end['name']} ({_type_and_shape(end)})" for end in nodes], 5) or "none found"

        lines = {
            "Size": self._size(),
            "Inputs": describe_nodes(self["inputs"]),
            "Outputs": describe_nodes(self["outputs"]),
            "Parameters": self._parameters(),
            "FLOPs": self._flops(),
            "Signatures": ", ".join(name for name in self["signatures"] if not name.startswith("__")),
            "Roles": tally(self["roles"]),
            "Ops": tally(self["ops"]),
            "Devices": tally(self["devices"]),
        }
        return {label: text for label, text in lines.items() if text}

    def _size(self) -> str:
        text = f"{format_count(self['nodes'], 'node')}, {format_count(self['edges'], 'edge')}"
        library = f"{format_count(self['functions'], 'function')} with {format_count(self['function_nodes'], 'node')}"
        return f"{text}; {library}" if self["functions"] else text

    def _parameters(self) -> str:
        others = {
            "fixed_params": "not trained",
            "statistics_params": "in moving statistics",
            "optimizer_params": "in other state, such as an optimizer's",
        }
        counts = [f"{self[key]:,} {words}" for key, words in others.items() if self[key]]
        text = ", ".join([f"{self['trained_params']:,} trained", *counts])
        state = "frozen into constants" if self["frozen"] else f"in {format_count(self['variables'], 'variable')}"
        return f"{text}; {format_si(self['weight_bytes'], 'B')}, {state}"

    def _flops(self) -> str:
        if not self["flops"]:
            return "unknown, because some shapes are unknown" if self["flops_unknown"] else ""
        text = f"{format_si(self['flops'])} in convolutions and matrix products"
        if self["gradient_flops"]:
            text += f", of which {format_si(self['gradient_flops'])} are for gradients"
        if self["batch"]:
            text += f", at batch size {self['batch']:,}"
        if self["flops_unknown"]:
            excluded = format_count(self["flops_unknown"], "op")
            return f"at least {text}; excludes {excluded} with unknown shapes or in loops or branches"
        return text


def tally(counts: Mapping[str, int]) -> str:
    """Return the largest counts as text, such as "Conv2D 12, Relu 11"."""
    return format_list([f"{name} {count:,}" for name, count in Counter(counts).most_common()], 9)


def summarize(
    graph: Structure,
    roles: RoleColumn,
    params: Mapping[str, int],
    flops: Mapping[str, int],
    inputs: list[str],
    outputs: list[str],
    notes: list[str],
) -> GraphSummary:
    counts = count_parameters_by_kind(graph, roles, params)
    functions = graph.parts[1:]
    ops, devices = Counter[str](), Counter[str]()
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
        **counts,
        other_params=sum(counts.values()) - counts["trained_params"],
        weight_bytes=_weight_bytes(graph, params),
        flops=_total_flops(graph, flops, outputs) or None,
        gradient_flops=sum(count for name, count in flops.items() if roles[name] == "gradient"),
        batch=batch_size(graph),
        flops_unknown=count_excluded_ops(graph),
        signatures=graph.packaging.signatures,
        roles=dict(Counter(roles.counts()).most_common()),
        ops=dict(ops.most_common()),
        devices=dict(devices.most_common()),
        notes=[*notes, _AUGMENTATION_NOTE] if _seems_to_augment(graph, roles) else list(notes),
    )


def _seems_to_augment(graph: Structure, roles: RoleColumn) -> bool:
    """Return whether the graph seems to augment images. This is a quick guess, since finding a pipeline is slow."""
    if not graph.is_function and roles.among("augmentation").any():
        return True
    return any(
        part.is_function and part.of_any(op_types.RANDOM_OPS) and part.of_category(Category.IMAGE)
        for part in graph.parts
    )


def _total_flops(graph: Structure, flops: Mapping[str, int], outputs: list[str]) -> int:
    """Return the total FLOPs. Only one signature is counted, because each calls its own copy of the model."""
    repeats = {name for name in graph.packaging.served("outputs") if name in graph and graph[name].calls}
    return sum(count for name, count in flops.items() if name not in repeats or name == outputs[0])


def _describe(name: str, graph: Structure) -> dict[str, Any]:
    """Describe an input or output. For a node with several outputs, `dtype` and `shape` refer to the first."""
    node = graph[name]
    described: dict[str, Any] = {"name": name, "dtype": node.dtype, "shape": node.shape}
    if len(node.dtypes) > 1 and not graph.packaging.format.names_every_tensor:
        described["tensors"] = [{"dtype": dtype, "shape": node.shape_at(i)} for i, dtype in enumerate(node.dtypes)]
    if (
        (quantization := node.quantization)
        and quantization.scale.size == 1
        and (dtype := numpy_dtype(node.dtype or ""))
    ):
        described |= {"scale": quantization.scale.item(), "zero_point": quantization.zero_point.item()}
        described["range"] = list(quantization.real_range(dtype))
    return described


def _type_and_shape(end: dict[str, Any]) -> str:
    if "scale" in end:
        quantization = f"scale {end['scale']:.6g}, zero point {end['zero_point']}"
        low, high = map(number, end["range"])
        return f"{end['dtype']}, {shape_text(end['shape'])}, {quantization}, real range {low}..{high}"
    if "tensors" not in end:
        return ", ".join(filter(None, [end["dtype"], shape_text(end["shape"])]))
    widest = max(end["tensors"], key=lambda tensor: (len(tensor["shape"] or ()), (tensor["shape"] or ())[-1:] == (3,)))
    return f"{len(end['tensors'])} tensors, such as {_type_and_shape(widest)}"


def _weight_bytes(graph: Structure, params: Mapping[str, int]) -> int:
    if graph.packaging.weight_bytes is not None:
        return sum(graph.packaging.weight_bytes.values())
    dtypes = {name: numpy_dtype(graph[name].dtype or "") for name in params}
    return sum(params[name] * dtype.itemsize for name, dtype in dtypes.items() if dtype is not None)
