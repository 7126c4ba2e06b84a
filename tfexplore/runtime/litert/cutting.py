"""Makes copies of a TFLite model that run only a part of one subgraph."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from ai_edge_litert import schema_py_generated as schema

from tfexplore.graph.lite import Address
from tfexplore.graph.wiring import reach
from tfexplore.runtime.litert.serialization import pack, unpack


class Part(NamedTuple):
    """The part of a subgraph between some of its tensors, which are given by number."""

    subgraph: int
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]


class CutModel(NamedTuple):
    data: bytes
    operators: list[int]  # The number that each remaining operator had in the whole subgraph.


def cut(data: bytes, part: Part, blocked: Collection[Address], shapes: Mapping[int, Sequence[int]]) -> CutModel:
    """Return a copy whose only signature is the part, with the given tensor `shapes` and no blocked operators."""
    model = unpack(data)
    subgraph = model.subgraphs[part.subgraph]
    kept = _needed(subgraph.operators or [], part, {number for index, number in blocked if index == part.subgraph})
    for index in {address.subgraph for address in blocked} - {part.subgraph}:
        model.subgraphs[index].operators = []
    subgraph.operators = [subgraph.operators[number] for number in kept]
    subgraph.inputs, subgraph.outputs = list(part.inputs), list(part.outputs)
    for number in part.inputs:
        subgraph.tensors[number].buffer = 0  # The input may have been a constant.
    for number, shape in shapes.items():
        subgraph.tensors[number].shape, subgraph.tensors[number].shapeSignature = list(shape), None
    _drop_unused_codes(model)
    model.signatureDefs = [
        schema.SignatureDefT(_tensor_maps(part.inputs), _tensor_maps(part.outputs), "part", part.subgraph)
    ]
    return CutModel(pack(model, len(data)), kept)


def _needed(operators: list[Any], part: Part, blocked: set[int]) -> list[int]:
    """Return the operators that the outputs need, and those that write to variables or tables if they can run."""
    producers = {tensor: number for number, operator in enumerate(operators) for tensor in _as_list(operator.outputs)}

    def producers_of(tensors: Iterable[int]) -> list[int]:
        return [producers[tensor] for tensor in tensors if tensor in producers and tensor not in part.inputs]

    def with_sources(numbers: Iterable[int]) -> set[int]:
        return reach(numbers, lambda number: producers_of(_as_list(operators[number].inputs)))

    effects = (with_sources([number]) for number, operator in enumerate(operators) if not _as_list(operator.outputs))
    return sorted(with_sources(producers_of(part.outputs)).union(*(own for own in effects if not own & blocked)))


def _drop_unused_codes(model: Any) -> None:
    """Remove unused op codes, because LiteRT looks for TensorFlow's kernels if even an unused one is a Flex op."""
    operators = [operator for subgraph in model.subgraphs for operator in subgraph.operators or []]
    used = sorted({operator.opcodeIndex for operator in operators})
    model.operatorCodes = [model.operatorCodes[index] for index in used]
    for operator in operators:
        operator.opcodeIndex = used.index(operator.opcodeIndex)


def _tensor_maps(tensors: Sequence[int]) -> list[Any]:
    return [schema.TensorMapT(f"{position:06}", tensor) for position, tensor in enumerate(tensors)]


def _as_list(numbers: Any) -> list[int]:
    return [] if numbers is None else [int(number) for number in numbers]
