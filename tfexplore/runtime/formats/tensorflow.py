"""Runs TensorFlow graphs."""

import os

from tfexplore.errors import TfExploreError
from tfexplore.files import PathLike
from tfexplore.graph import op_types
from tfexplore.graph.analysis.variables import checkpoint_keys, checkpoint_prefix, overwritten_note
from tfexplore.graph.graph import Graph
from tfexplore.graph.structure import Node
from tfexplore.graph.tensors import Tensor
from tfexplore.runtime.backend import Request
from tfexplore.runtime.formats.repairs import RepairedGraph
from tfexplore.runtime.formats.runner import Runner
from tfexplore.runtime.hosting import HostedBackend
from tfexplore.utils.formatting import format_count, format_list
from tfexplore.worker import Remote

_TensorFlowBackend = Remote("tfexplore.runtime.tensorflow.backend:TensorFlowBackend")


class TensorFlowRunner(Runner):
    uses_delegate = False
    default_threads = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    parallel_threads = None

    def __init__(self, graph: Graph, checkpoint: PathLike | None) -> None:
        super().__init__(graph, None)
        repaired = RepairedGraph(graph)
        self.refusals, self.notes = repaired.refusals, repaired.notes
        self._repaired: RepairedGraph | None = repaired
        if not checkpoint and (note := overwritten_note(graph)):
            self.notes.append(note)
        if checkpoint := checkpoint or graph.packaging.checkpoint:
            self.checkpoint = checkpoint_prefix(checkpoint)

    def start(self, host: type[HostedBackend], optimize: bool, threads: int | None) -> HostedBackend:
        graph_def = (self._repaired or RepairedGraph(self.graph)).proto.SerializeToString()
        self._repaired = None  # It holds a copy of the weights, and is needed again only if the worker is replaced.
        backend = host(_TensorFlowBackend, graph_def, optimize, threads)
        initializers = self._table_initializers()
        if self.checkpoint:
            self._restore(backend)
        elif initializer := self.graph.packaging.initializer:
            backend.call("run", Request([str(Tensor(initializer))], {}))
        if initializers:
            backend.call("run", Request([str(Tensor(name)) for name in initializers], {}))
        return backend

    def _restore(self, backend: HostedBackend) -> None:
        keys = checkpoint_keys(self.graph)
        missing = backend.call("restore", self.checkpoint, keys)
        if missing and len(missing) == len(keys):
            raise TfExploreError(
                f"{self.checkpoint} holds none of the variables of {self.graph.name}. Use the graph's own checkpoint."
            )
        if missing:
            self.notes.append(f"The checkpoint lacks {format_count(len(missing), 'variable')}: {format_list(missing)}.")

    def _table_initializers(self) -> list[str]:
        """Return the nodes that fill lookup tables from constants."""
        graph = self.graph

        def fills_table(node: Node) -> bool:
            functions = (graph.functions[name] for name in node.calls)
            return node.op in op_types.TABLE_INITIALIZERS or any(
                each.runs_any(op_types.TABLE_INITIALIZERS) for each in functions
            )

        def can_run(name: str) -> bool:
            needed = graph.wiring.upstream([name])
            return not any(need in self.refusals or graph[need].op in op_types.PLACEHOLDERS for need in needed)

        candidates = graph.of_any(op_types.TABLE_INITIALIZERS | op_types.CALLS)
        return [name for name in candidates if can_run(name) and fills_table(graph[name])]
