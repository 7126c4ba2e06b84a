"""Copies of a TFLite model that hold only a part of one subgraph."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tfexplore.graph.lite import Address
from tfexplore.graph.wiring import reach


class Part(NamedTuple):
    """What to run. The numbers are those of the subgraph's tensors."""

    subgraph: int
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]


class CutModel(NamedTuple):
    data: bytes
    operators: list[int]  # the number that each had in the whole subgraph


def cut(data: bytes, part: Part, blocked: Collection[Address], shapes: Mapping[int, Sequence[int]]) -> CutModel:
    """The part is the copy's only signature, with some tensors' `shapes` fixed. No blocked operator is left in it."""
    model = schema.ModelT.InitFromPackedBuf(data, 0)
    for buffer in model.buffers:
        if buffer.offset > 1:  # large models keep their weights after the flatbuffer
            buffer.data = np.frombuffer(data, np.uint8, buffer.size, buffer.offset)
            buffer.offset = buffer.size = 0
    subgraph = model.subgraphs[part.subgraph]
    kept = _needed(subgraph.operators or [], part, {number for index, number in blocked if index == part.subgraph})
    for index in {address.subgraph for address in blocked} - {part.subgraph}:
        model.subgraphs[index].operators = []
    subgraph.operators = [subgraph.operators[number] for number in kept]
    subgraph.inputs, subgraph.outputs = list(part.inputs), list(part.outputs)
    for number in part.inputs:
        subgraph.tensors[number].buffer = 0  # a constant may be fed
    for number, shape in shapes.items():
        subgraph.tensors[number].shape, subgraph.tensors[number].shapeSignature = list(shape), None
    _drop_unused_codes(model)
    model.signatureDefs = [schema.SignatureDefT(_ends(part.inputs), _ends(part.outputs), "part", part.subgraph)]
    builder = flatbuffers.Builder(len(data))
    builder.Finish(model.Pack(builder), b"TFL3")
    return CutModel(bytes(builder.Output()), kept)


def _needed(operators: list[Any], part: Part, blocked: set[int]) -> list[int]:
    """Those that the outputs need; and, if they can run, those with no output, which write to variables or tables."""
    makers = {tensor: number for number, operator in enumerate(operators) for tensor in _listed(operator.outputs)}

    def behind(tensors: Iterable[int]) -> list[int]:
        return [makers[tensor] for tensor in tensors if tensor in makers and tensor not in part.inputs]

    def with_sources(numbers: Iterable[int]) -> set[int]:
        return reach(numbers, lambda number: behind(_listed(operators[number].inputs)))

    effects = (with_sources([number]) for number, operator in enumerate(operators) if not _listed(operator.outputs))
    return sorted(with_sources(behind(part.outputs)).union(*(own for own in effects if not own & blocked)))


def _drop_unused_codes(model: Any) -> None:
    """LiteRT looks for TensorFlow's kernels as soon as the model lists a Flex op, used or not."""
    operators = [operator for subgraph in model.subgraphs for operator in subgraph.operators or []]
    used = sorted({operator.opcodeIndex for operator in operators})
    model.operatorCodes = [model.operatorCodes[index] for index in used]
    for operator in operators:
        operator.opcodeIndex = used.index(operator.opcodeIndex)


def _ends(tensors: Sequence[int]) -> list[Any]:
    return [schema.TensorMapT(f"{position:06}", tensor) for position, tensor in enumerate(tensors)]


def _listed(numbers: Any) -> list[int]:
    return [] if numbers is None else [int(number) for number in numbers]
