"""The Graph class, through which users query a GraphDef or one of its functions."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

import pandas as pd
from google.protobuf import text_format

from tfexplore.errors import TfExploreError
from tfexplore.files import PathLike, write_atomically
from tfexplore.graph.analysis import tables
from tfexplore.graph.analysis.diff import GraphDiff
from tfexplore.graph.analysis.dropout import dropout_notes
from tfexplore.graph.analysis.flops import flop_counts
from tfexplore.graph.analysis.interface import likely_inputs, likely_outputs
from tfexplore.graph.analysis.irregularities import irregularities
from tfexplore.graph.analysis.roles import RoleAssigner, RoleColumn
from tfexplore.graph.analysis.summary import GraphSummary, summarize
from tfexplore.graph.packaging import Packaging, Signature
from tfexplore.graph.readers import read_graph
from tfexplore.graph.structure import Structure
from tfexplore.graph.wiring import Mask
from tfexplore.protos.messages import GraphDef
from tfexplore.utils.displaying import Displayable
from tfexplore.utils.formatting import format_count
from tfexplore.utils.text_columns import matches


class Graph(Structure, Displayable):
    """A graph to explore, as returned by `load_graph`. Index it with a node's name to get a Node.

    Args:
        proto: The GraphDef.
        name: The name of the graph in messages and viewers.
        notes: The repairs that were made while reading the file.
        packaging: The model's metadata, such as its signatures and checkpoint.
    """

    def __init__(
        self, proto: GraphDef, name: str = "graph", notes: Iterable[str] = (), packaging: Packaging | None = None
    ) -> None:
        super().__init__(proto, name, packaging)
        self.reading_notes = list(notes)

    def __repr__(self) -> str:
        size = format_count(len(self), "node")
        if self.is_function:
            return f"<Graph {self.name!r}: a function of {size}>"
        functions = f", {format_count(len(self.functions), 'function')}" if self.functions else ""
        return f"<Graph {self.name!r}: {size}{functions}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Graph) and bool(self.proto == other.proto)

    def __hash__(self) -> int:
        return len(self.proto.node)

    def _ipython_key_completions_(self) -> list[str]:
        return list(self.by_name)

    @cached_property
    def roles(self) -> dict[str, str]:
        """The role of each node, such as input, augmentation, model, loss, gradient, optimizer or saver."""
        return self.role_column.by_name()

    @cached_property
    def role_column(self) -> RoleColumn:
        """The role of each row of `columns`."""
        return RoleAssigner(self).roles

    @cached_property
    def is_fed(self) -> Mask:
        """A mask of the rows of `columns` that are input nodes or are computed from one."""
        return self.wiring.forward.reach(self.role_column.among("input"))

    @property
    def fed(self) -> set[str]:
        """The input nodes and all the nodes that are computed from them."""
        return set(self.columns.named(self.is_fed))

    @cached_property
    def params(self) -> dict[str, int]:
        """The number of parameters in each node that stores parameters."""
        return tables.parameter_counts(self)

    @cached_property
    def flops(self) -> dict[str, int]:
        """The FLOPs of each convolution, matrix product and call with known shapes. A dynamic batch counts as 1."""
        return flop_counts(self)

    @cached_property
    def nodes(self) -> pd.DataFrame:
        """A table with one row per top-level node. Columns: name, op, scope, role, device, dtype, shape, params."""
        return tables.node_table(self, self.roles, self.params)

    @cached_property
    def edges(self) -> pd.DataFrame:
        """A table with one row per edge. Columns: source, port, target, control."""
        return tables.edge_table(self)

    @cached_property
    def inputs(self) -> list[str]:
        """The names of the nodes through which data enters the graph."""
        if self.is_function:
            return self.arguments
        return self._served("inputs") or likely_inputs(self, self.role_column)

    @cached_property
    def outputs(self) -> list[str]:
        """The names of the likely outputs, without savers and summaries. In TFLite, a name may be like "node:1"."""
        if self.packaging.format.names_every_tensor:
            return self.packaging.served_tensors("outputs")
        if self.is_function:
            return list(dict.fromkeys(tensor.node for tensor in self.returns))
        return self._served("outputs") or likely_outputs(self, self.role_column, self.is_fed)

    @property
    def signatures(self) -> dict[str, Signature]:
        """The model's signatures by name. Each has "inputs" and "outputs", which map names to tensors."""
        return self.packaging.signatures

    @cached_property
    def notes(self) -> list[str]:
        """The repairs that were made while reading the file, and any irregularities in the graph."""
        return [*self.reading_notes, *irregularities(self), *dropout_notes(self)]

    def summary(self) -> GraphSummary:
        """Return the graph's size, inputs, outputs, parameters and FLOPs, as a dict that prints as a short report."""
        return summarize(self, self.role_column, self.params, self.flops, self.inputs, self.outputs, self.notes)

    def search(self, pattern: str) -> pd.DataFrame:
        """Return the rows of `nodes` whose name or op matches a pattern.

        Library functions are searched too. The extra `function` column names the function that contains each node.

        Args:
            pattern: Plain text, a glob or a regular expression. Letter case is ignored.
        """
        everything = self._all_nodes
        names = matches(everything["name"], pattern)
        return everything[names | matches(everything["op"], pattern)].reset_index(drop=True)

    def diff(self, other: object) -> GraphDiff:
        """Return the changes from this graph to another.

        Args:
            other: A Graph, or anything that `load_graph` accepts.
        """
        return GraphDiff(self, load_graph(other))

    def save(self, path: PathLike) -> Path:
        """Write the graph to a file, and return the file's path.

        Args:
            path: The file to write. A name that ends in .pbtxt or .txt gets a text GraphDef, a name that ends in
                .tflite gets the original TFLite model, and any other name gets a binary GraphDef.
        """
        suffix, original = Path(path).suffix.lower(), self.packaging.file
        if original and suffix == original.suffix:
            return write_atomically(path, original.data)
        if suffix == ".tflite":
            raise TfExploreError(f"{self.name} is not a TFLite model. Convert it to TFLite first, or save it as .pb.")
        if suffix in (".pbtxt", ".txt"):
            return write_atomically(path, text_format.MessageToString(self.proto))
        return write_atomically(path, self.proto.SerializeToString(deterministic=True))

    def _served(self, side: str) -> list[str]:
        return [name for name in self.packaging.served(side) if name in self]

    @cached_property
    def _all_nodes(self) -> pd.DataFrame:
        parts = [self.nodes, *(function.nodes.assign(function=function.name) for function in self.parts[1:])]
        return pd.concat(parts, ignore_index=True).reindex(columns=[*self.nodes.columns, "function"])


def load_graph(source: object) -> Graph:
    """Read a graph. The format is detected from the content, not from the file name.

    Args:
        source: A file, a folder, pasted text, bytes, a protobuf message, or a live TensorFlow or Keras object.
    """
    if isinstance(source, Graph):
        return source
    stored = read_graph(source)
    return Graph(stored.proto, stored.name, stored.notes, stored.packaging)
