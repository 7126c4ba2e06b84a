"""tf.data graphs: their stages in order, and their chained map functions as one Program."""

import re
from collections.abc import Iterator

from tfexplore.graph import op_types
from tfexplore.graph.structure import Node, Structure
from tfexplore.graph.tensors import DTYPE_NUMBERS, Tensor
from tfexplore.program.lowering import Lowering
from tfexplore.program.program import Program
from tfexplore.protos.messages import AttrValue

_DATASET = re.compile(r"(?:Experimental|Legacy)?(?:Parallel)?(\w+)Dataset(?:V\d)?")
MAPS = ("Map", "MapAndBatch")
_KEEPING_ELEMENTS = (
    "Shuffle", "ShuffleAndRepeat", "Repeat", "Prefetch", "Cache", "Take", "TakeWhile", "Skip", "Shard", "AutoShard",
    "Filter", "Options", "Optimize", "Model", "IgnoreErrors", "AssertCardinality", "MaxIntraOpParallelism",
    "PrivateThreadPool", "Finalize", "Snapshot",
)  # fmt: skip
_BATCHING = ("Batch", "PaddedBatch", "MapAndBatch")


def stage_name(node: Node) -> str | None:
    """Such as "Map" for ParallelMapDatasetV2; None if the node is no data set."""
    match = _DATASET.fullmatch(node.op)
    return match[1] if match else None


def chains(graph: Structure) -> Iterator[list[Node]]:
    """Each data set that no other reads, as its stages from first to last."""
    datasets = {name: graph[name] for op, names in graph.by_op.items() if _DATASET.fullmatch(op) for name in names}
    read = {source.node for node in datasets.values() for source in node.sources}
    ends = [node for name, node in datasets.items() if name not in read]
    sides = [datasets[s.node] for node in datasets.values() for s in node.sources[1:] if s.node in datasets]
    for end in ends + sides:
        stages = {end.name: end}
        while end.sources and (name := end.sources[0].node) in datasets and name not in stages:
            end = stages[name] = datasets[name]
        yield list(reversed(stages.values()))


def mapped_programs(chain: list[Node]) -> Iterator[Program]:
    """A Program for each stretch of the chain that passes elements from one map on to the next."""
    stretch: list[Node] = []
    for node in chain:
        if stage_name(node) not in (*MAPS, *_BATCHING, "Unbatch", *_KEEPING_ELEMENTS):
            yield from _program(stretch)
            stretch = []
        stretch.append(node)
    yield from _program(stretch)


def _program(stretch: list[Node]) -> Iterator[Program]:
    maps = [node for node in stretch if stage_name(node) in MAPS and node.calls]
    if not maps:
        return
    lowering = Lowering()
    elements: list[Tensor | None] = []
    for node in stretch[stretch.index(maps[0]) : stretch.index(maps[-1]) + 1]:
        if node in maps:
            prefix = f"{node.name}/" if len(maps) > 1 else ""
            elements = list(_inline(lowering, node, prefix, elements))
        if node is not maps[-1] and (stage := stage_name(node)) in (*_BATCHING, "Unbatch"):
            elements = [_rebatch(lowering, node.name, element, stage != "Unbatch") for element in elements if element]
    lowering.emit("_results", op_types.RESULTS, *filter(None, elements))
    yield lowering.program()


def _inline(lowering: Lowering, node: Node, prefix: str, elements: list[Tensor | None]) -> list[Tensor]:
    graph, function = node.graph, node.graph.functions[node.calls[0]]
    captured = node.sources[1 : 1 + len(node.attr("Targuments", []))]
    names = function.arguments[: len(function.arguments) - len(captured)]
    source = graph.by_name.get(node.sources[0].node) if node.sources else None
    if not elements:
        elements = [_argument(lowering, function[name], prefix, source, index) for index, name in enumerate(names)]
    constants = [_captured(lowering, graph.by_name.get(tensor.node)) for tensor in captured]
    return lowering.inline(function, prefix, [*elements, *constants])


def _argument(lowering: Lowering, argument: Node, prefix: str, source: Node | None, index: int) -> Tensor | None:
    """Old functions do not record their arguments' shapes, but the data set that feeds them does."""
    shapes = source.proto.attr["output_shapes"].list.shape if source and "output_shapes" in source.proto.attr else []
    if argument.shape is not None or index >= len(shapes):
        return None
    op = lowering.emit(prefix + argument.name, op_types.ARGUMENT)
    op.proto.attr["T"].type = DTYPE_NUMBERS.get(argument.dtype or "", 0)
    op.proto.attr["shape"].shape.CopyFrom(shapes[index])
    return op.output


def _captured(lowering: Lowering, node: Node | None) -> Tensor | None:
    """A constant; or a variable with its first value, as a Keras layer's seed has."""
    if node is None:
        return None
    if node.op == "Identity" and node.sources and node.controls:
        handle, assignment = (node.graph.by_name.get(name) for name in node.inputs[:2])
        value = node.graph.by_name.get(assignment.inputs[-1]) if assignment and assignment.inputs else None
        if handle and handle.op == "VarHandleOp" and value and value.op == "Const":
            variable = _copy(lowering, handle)
            lowering.emit(f"{variable.node}/Assign", "AssignVariableOp", variable, _copy(lowering, value))
            return variable
    return _copy(lowering, node) if node.op == "Const" else None


def _copy(lowering: Lowering, node: Node) -> Tensor:
    op = lowering.emit(f"_captured/{node.name}", node.op)
    op.proto, op.node = node.proto, node
    return op.output


def _rebatch(lowering: Lowering, name: str, element: Tensor, adds: bool) -> Tensor:
    """Batching as one image sees it: a leading axis of length 1 comes or goes."""
    op = lowering.emit(f"{name}/element", "Pack" if adds else "Unpack", element)
    op.proto.attr["N" if adds else "num"].CopyFrom(AttrValue(i=1))
    return op.output
