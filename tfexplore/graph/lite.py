"""The details of a TFLite file that LiteRT needs to run its graph."""

from dataclasses import dataclass, field
from typing import NamedTuple

from tfexplore.graph.tensors import Tensor


class Address(NamedTuple):
    """The position of a tensor or an operator in the file."""

    subgraph: int
    number: int


@dataclass
class LiteModel:
    data: bytes = b""  # The content of the file.
    tensors: dict[Tensor, Address] = field(default_factory=dict)
    custom: set[str] = field(default_factory=set)  # The nodes whose op is not built in.
    calls: dict[str, list[int]] = field(default_factory=dict)  # The subgraphs that each loop or branch runs.
