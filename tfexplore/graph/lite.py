"""The details of a TFLite file that LiteRT needs to run its graph."""

from dataclasses import dataclass, field
from typing import NamedTuple

from tfexplore.graph.tensors import Tensor

# The fields that may reach LiteRT, for each table of the schema, in order. A later field could name a file to open.
KNOWN_FIELDS = {
    table: fields.split()
    for table, fields in {
        "Model": "version operatorCodes subgraphs description buffers metadataBuffer metadata signatureDefs",
        "Buffer": "data offset size",
        "SubGraph": "tensors inputs outputs operators name debugMetadataIndex",
        "Tensor": "shape type buffer name quantization isVariable sparsity shapeSignature hasRank variantTensors",
        "Operator": "opcodeIndex inputs outputs builtinOptionsType builtinOptions customOptions customOptionsFormat "
        "mutatingVariableInputs intermediates largeCustomOptionsOffset largeCustomOptionsSize builtinOptions2Type "
        "builtinOptions2 debugMetadataIndex",
    }.items()
}


class Address(NamedTuple):
    """The position of a tensor or an operator in the file."""

    subgraph: int
    number: int


@dataclass
class LiteModel:
    data: bytes = b""  # The content of the file.
    has_unknown_fields: bool = False
    tensors: dict[Tensor, Address] = field(default_factory=dict)
    custom: set[str] = field(default_factory=set)  # The nodes whose op is not built in.
    calls: dict[str, list[int]] = field(default_factory=dict)  # The subgraphs that each loop or branch runs.
