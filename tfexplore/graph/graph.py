"""The Graph: a GraphDef, or one of its functions, read as data."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path

import pandas as pd
from google.protobuf import text_format

from tfexplore import protos
from tfexplore.errors import unknown_name
from tfexplore.files import PathLike, write_atomically
from tfexplore.graph import tables
from tfexplore.graph.diff import GraphDiff
from tfexplore.graph.flops import flop_counts
from tfexplore.graph.functions import ARGUMENT_OP, function_body
from tfexplore.graph.interface import likely_inputs, likely_outputs
from tfexplore.graph.irregularities import irregularities
from tfexplore.graph.node import VARIABLE_OPS, Node, function_attrs
from tfexplore.graph.packaging import Packaging, Signature
from tfexplore.graph.roles import assign_roles
from tfexplore.graph.shapes import inferred_shapes
from tfexplore.graph.summary import Summary, summarize
from tfexplore.graph.tensors import Shape, Tensor
from tfexplore.graph.wiring import Wiring, reach
from tfexplore.patterns import matches
from tfexplore.wording import counted


class Graph:
    """A graph to explore. Index it by name for a Node; `nodes` and `edges` are DataFrames."""

    is_function = False

    def __init__(
        self, proto: protos.Message, name: str = "graph", notes: Iterable[str] = (), packaging: Packaging | None = None
    ) -> None:
        self.proto = proto
        self.name = name
        self.packaging = packaging or Packaging()
        self._reading_notes = list(notes)

    def __repr__(self) -> str:
        functions = f", {counted(len(self.functions), 'function')}" if self.functions else ""
        return f"<Graph {self.name!r}: {counted(len(self), 'node')}{functions}>"

    def __len__(self) -> int:
        return len(self.by_name)

    def __bool__(self) -> bool:
        return True  # a graph that is all functions is not empty

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Graph) and bool(self.proto == other.proto)

    def __hash__(self) -> int:
        return len(self.proto.node)

    def __contains__(self, name: object) -> bool:
        return name in self.by_name

    def __getitem__(self, name: str) -> Node:
        if node := self.by_name.get(name) or self.by_name.get(Tensor.named(str(name)).node):
            return node
        raise unknown_name(f"node in {self.name}", name, self.by_name)

    def _ipython_key_completions_(self) -> list[str]:
        return list(self.by_name)

    @cached_property
    def by_name(self) -> dict[str, Node]:
        nodes: dict[str, Node] = {}
        for proto in self.proto.node:
            node = Node(self, proto)
            nodes.setdefault(node.name, node)
        return nodes

    @cached_property
    def by_op(self) -> dict[str, list[str]]:
        names = defaultdict(list)
        for node in self.by_name.values():
            names[node.op].append(node.name)
        return dict(names)

    def of_op(self, *ops: str) -> list[str]:
        return [name for op in ops for name in self.by_op.get(op, ())]

    @cached_property
    def wiring(self) -> Wiring:
        return Wiring({name: node.input_names for name, node in self.by_name.items()})

    @cached_property
    def roles(self) -> dict[str, str]:
        return assign_roles(self)

    @property
    def variables(self) -> list[str]:
        """Those that the graph defines."""
        return self.of_op(*sorted(VARIABLE_OPS))

    @cached_property
    def weights(self) -> list[str]:
        """Those variables, and the ones that a traced function takes as handles."""
        given = self.of_op(ARGUMENT_OP, "Placeholder")
        return self.variables + [name for name in given if self[name].dtype == "resource"]

    @cached_property
    def learned(self) -> set[str]:
        """The variables, and all that is computed from them."""
        return self.wiring.downstream(self.weights)

    @cached_property
    def fed(self) -> set[str]:
        """The input nodes, and all that is computed from them."""
        return self.wiring.downstream(name for name, role in self.roles.items() if role == "input")

    @property
    def parts(self) -> list[Graph]:
        """The top level and each library function; of a function, only itself."""
        return [self] if self.is_function else [self, *self.functions.values()]

    @cached_property
    def called(self) -> list[str]:
        """The library functions that this graph's own nodes run."""
        calling = self.of_op(*(op for op in self.by_op if op in self.functions or function_attrs(op)))
        return list(dict.fromkeys(callee for name in calling for callee in self[name].calls))

    def called_at_any_depth(self) -> set[str]:
        return reach(self.called, lambda name: self.functions[name].called)

    @cached_property
    def params(self) -> dict[str, int]:
        return tables.parameter_counts(self)

    @cached_property
    def inferred_shapes(self) -> dict[Tensor, Shape]:
        return inferred_shapes(self)

    @cached_property
    def flops(self) -> dict[str, int]:
        """Of each convolution, matrix product and call whose shapes are known; an unknown batch counts as 1."""
        return flop_counts(self)

    @cached_property
    def nodes(self) -> pd.DataFrame:
        """A row per distinct top-level node: name, op, scope, role, device, dtype, shape, params."""
        return tables.node_table(self)

    @cached_property
    def edges(self) -> pd.DataFrame:
        """A row per connection: source, port, target, control."""
        return tables.edge_table(self)

    @cached_property
    def functions(self) -> Mapping[str, Function]:
        """The function library, each function as a Graph."""
        library = {function.signature.name: function for function in self.proto.library.function}
        return {name: Function(self, *function_body(f, library), name) for name, f in library.items()}

    @cached_property
    def inputs(self) -> list[str]:
        """The names of the nodes that data comes in through."""
        return [name for name in self.packaging.served("inputs") if name in self] or likely_inputs(self)

    @cached_property
    def outputs(self) -> list[str]:
        """The names of the likely results, leaving out savers, summaries and the like."""
        return [name for name in self.packaging.served("outputs") if name in self] or likely_outputs(self)

    @property
    def signatures(self) -> dict[str, Signature]:
        """A SavedModel's signatures: for each, its "inputs" and "outputs", from names to tensors."""
        return self.packaging.signatures

    @cached_property
    def notes(self) -> list[str]:
        """Every repair made in reading the file, and every oddity in it."""
        return self._reading_notes + irregularities(self)

    def summary(self) -> Summary:
        return summarize(self)

    def search(self, pattern: str) -> pd.DataFrame:
        """The nodes whose name or op matches. The `function` column names the function that holds each."""
        everything = self._all_nodes
        names = matches(everything["name"], pattern)
        return everything[names | matches(everything["op"], pattern)].reset_index(drop=True)

    @cached_property
    def _all_nodes(self) -> pd.DataFrame:
        tables = [self.nodes, *(function.nodes.assign(function=function.name) for function in self.parts[1:])]
        return pd.concat(tables, ignore_index=True).reindex(columns=[*self.nodes.columns, "function"])

    def diff(self, other: object) -> GraphDiff:
        """What changed from this graph to `other`, a Graph or anything that load_graph takes."""
        from tfexplore.graph.readers import load_graph  # which makes Graphs

        return GraphDiff(self, load_graph(other))

    def save(self, path: PathLike) -> Path:
        """Write a standard GraphDef: text if the name ends in .pbtxt or .txt, else binary."""
        if Path(path).suffix.lower() in (".pbtxt", ".txt"):
            return write_atomically(path, text_format.MessageToString(self.proto))
        return write_atomically(path, self.proto.SerializeToString(deterministic=True))


class Function(Graph):
    """A library function. Its arguments can be indexed like nodes, but are not rows of `nodes`."""

    is_function = True

    def __init__(self, owner: Graph, body: protos.Message, returns: list[Tensor], name: str) -> None:
        super().__init__(body, name)
        self.owner = owner
        self.returns = returns
        self.inputs = [node.name for node in body.node if node.op == ARGUMENT_OP]
        self.outputs = list(dict.fromkeys(tensor.node for tensor in returns))

    def __repr__(self) -> str:
        return f"<Graph {self.name!r}: a function of {counted(len(self), 'node')}>"

    def __len__(self) -> int:
        return len(self.by_name) - len(self.inputs)

    @cached_property
    def functions(self) -> Mapping[str, Function]:
        return self.owner.functions
