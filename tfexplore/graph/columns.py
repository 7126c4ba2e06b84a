"""A graph's nodes and edges as NumPy arrays. For large graphs, this is much faster than one Python object per node."""

from collections import Counter
from collections.abc import Container, Iterable, Sequence
from functools import cached_property
from itertools import repeat

import numpy as np
import pandas as pd

from tfexplore.graph.tensors import Tensor
from tfexplore.graph.wiring import Mask, Rows
from tfexplore.protos.messages import NodeDef

CONTROL = -1  # The port of a control edge, which carries no data.
_ABSENT = -1
_MAX_PORT = 2**31


class Columns:
    """The nodes and edges of a graph, with one row per node.

    Attributes:
        sources, ports, targets: One entry per edge, ordered by target node and then by input position.
        missing: The input names that refer to no node. These inputs are not included in the edges.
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
    def without_duplicates(cls, protos: Sequence[NodeDef]) -> "Columns":
        """Return the columns of the nodes. If several nodes have the same name, keep only the first."""
        columns = cls(protos)
        if len(columns.rows) == len(protos):
            return columns
        return cls([protos[row] for row in np.flatnonzero(~pd.Index(columns.names).duplicated()).tolist()])

    def _connect(self, written: list[str], targets: Rows) -> None:
        sources = np.fromiter(map(self.rows.get, written, repeat(_ABSENT)), int, len(written))
        ports = np.zeros(len(written), int)
        suffixed = np.flatnonzero(sources == _ABSENT)  # Only inputs with a port or a "^" need parsing.
        codes, texts = _factorized([written[edge] for edge in suffixed.tolist()])
        tensors = [Tensor(text[1:], CONTROL) if text.startswith("^") else Tensor.named(text) for text in texts]
        sources[suffixed] = np.array([self.rows.get(name, _ABSENT) for name, _ in tensors], int)[codes]
        ports[suffixed] = np.array([min(port, _MAX_PORT) for _, port in tensors], int)[codes]
        self.missing = list(dict.fromkeys(name for name, _ in tensors if name not in self.rows))
        self.sources, self.ports, self.targets = (each[sources != _ABSENT] for each in (sources, ports, targets))

    def __len__(self) -> int:
        return len(self.names)

    def has_op(self, types: Container[str]) -> Mask:
        """Return a mask of the nodes whose op type is in `types`."""
        return np.array([op in types for op in self.op_types], bool)[self.op_codes]

    def op_of(self, name: str) -> str:
        return self.op_types[int(self.op_codes[self.rows[name]])]

    def rows_of(self, names: Iterable[str]) -> Rows:
        return np.fromiter(map(self.rows.__getitem__, names), int)

    def mask_of(self, names: Iterable[str]) -> Mask:
        """Return a mask of the nodes that have these names."""
        mask = np.zeros(len(self), bool)
        mask[self.rows_of(names)] = True
        return mask

    def named(self, chosen: Mask | Rows) -> list[str]:
        """Return the names of the nodes that a mask or an array of rows selects."""
        names: list[str] = self._name_array[chosen].tolist()
        return names

    @cached_property
    def _name_array(self) -> np.ndarray:
        return np.array(self.names, object)

    @cached_property
    def outermost_scopes(self) -> tuple[Rows, list[str]]:
        """The index of each node's top-level scope, and the list of scopes. A node without a scope counts as one."""
        return _factorized([name.partition("/")[0] for name in self.names])


def _factorized(texts: list[str]) -> tuple[Rows, list[str]]:
    """Return the index of each text in the list of distinct texts, and that list."""
    codes = {text: code for code, text in enumerate(dict.fromkeys(texts))}
    return np.fromiter(map(codes.__getitem__, texts), int, len(texts)), list(codes)
