"""A graph's nodes and edges as arrays, read in one pass. A Python object for each node would take most of the time."""

from collections import Counter
from collections.abc import Container, Iterable, Sequence
from functools import cached_property
from itertools import repeat

import numpy as np
import pandas as pd

from tfexplore.graph.tensors import Tensor
from tfexplore.graph.wiring import Mask, Rows
from tfexplore.protos.messages import NodeDef

CONTROL = -1  # the port of an edge that carries no data
_ABSENT = -1
_LARGEST_PORT = 2**31


class Columns:
    """A row per node. Of nodes with the same name, the first counts.

    Attributes:
        sources, ports, targets: An entry per edge, in the order of the targets and of their inputs.
        missing: The inputs that name no node, which are no edges.
    """

    def __init__(self, protos: Sequence[NodeDef]) -> None:
        self.protos = protos
        self.names: list[str] = []
        ops, devices, ends = [], [], []
        written: list[str] = []
        for proto in protos:
            self.names.append(proto.name)
            ops.append(proto.op)
            devices.append(proto.device)
            written += proto.input[:]
            ends.append(len(written))
        self.rows = dict(zip(self.names, range(len(protos)), strict=True))
        self.op_codes, self.op_types = _factorized(ops)
        self.devices = Counter(filter(None, devices))
        self.input_count = len(written)
        self._connect(written, np.repeat(np.arange(len(protos)), np.diff(np.array(ends, int), prepend=0)))

    @classmethod
    def of_distinct(cls, protos: Sequence[NodeDef]) -> "Columns":
        columns = cls(protos)
        if len(columns.rows) == len(protos):
            return columns
        return cls([protos[row] for row in np.flatnonzero(~pd.Index(columns.names).duplicated()).tolist()])

    def _connect(self, written: list[str], targets: Rows) -> None:
        sources = np.fromiter(map(self.rows.get, written, repeat(_ABSENT)), int, len(written))
        ports = np.zeros(len(written), int)
        suffixed = np.flatnonzero(sources == _ABSENT)  # most inputs are a bare name, which needs no parsing
        codes, texts = _factorized([written[edge] for edge in suffixed.tolist()])
        tensors = [Tensor(text[1:], CONTROL) if text.startswith("^") else Tensor.named(text) for text in texts]
        sources[suffixed] = np.array([self.rows.get(name, _ABSENT) for name, _ in tensors], int)[codes]
        ports[suffixed] = np.array([min(port, _LARGEST_PORT) for _, port in tensors], int)[codes]
        self.missing = list(dict.fromkeys(name for name, _ in tensors if name not in self.rows))
        self.sources, self.ports, self.targets = (each[sources != _ABSENT] for each in (sources, ports, targets))

    def __len__(self) -> int:
        return len(self.names)

    def has_op(self, types: Container[str]) -> Mask:
        return np.array([op in types for op in self.op_types], bool)[self.op_codes]

    def op_of(self, name: str) -> str:
        return self.op_types[int(self.op_codes[self.rows[name]])]

    def rows_of(self, names: Iterable[str]) -> Rows:
        return np.fromiter(map(self.rows.__getitem__, names), int)

    def marking(self, names: Iterable[str]) -> Mask:
        mask = np.zeros(len(self), bool)
        mask[self.rows_of(names)] = True
        return mask

    def named(self, chosen: Mask | Rows) -> list[str]:
        names: list[str] = self._name_array[chosen].tolist()
        return names

    @cached_property
    def _name_array(self) -> np.ndarray:
        return np.array(self.names, object)

    @cached_property
    def outermost_scopes(self) -> tuple[Rows, list[str]]:
        """For each node a code, and for each code a scope. A node outside any scope is its own."""
        return _factorized([name.partition("/")[0] for name in self.names])


def _factorized(texts: list[str]) -> tuple[Rows, list[str]]:
    codes = {text: code for code, text in enumerate(dict.fromkeys(texts))}
    return np.fromiter(map(codes.__getitem__, texts), int, len(texts)), list(codes)
