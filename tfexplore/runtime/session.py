"""Runs a whole graph, in the worker."""

from collections.abc import Iterable, Mapping, Sequence
from operator import methodcaller
from typing import Any, Self

import numpy as np

from tfexplore.errors import TfExploreError, UnknownNameError, as_dict, unknown_name
from tfexplore.files import PathLike
from tfexplore.graph import op_types
from tfexplore.graph.analysis.variables import checkpoint_keys, checkpoint_prefix
from tfexplore.graph.graph import Graph, load_graph
from tfexplore.graph.structure import Node
from tfexplore.graph.tensors import Array, Tensor, fits
from tfexplore.graph.wiring import reach
from tfexplore.protos.messages import GraphDef
from tfexplore.runtime.hosting import HostedBackend
from tfexplore.runtime.lite_running import LiteRunnable, as_stored
from tfexplore.runtime.repairs import Runnable
from tfexplore.utils.formatting import counted, listed, shape_text
from tfexplore.worker import Remote

_FILLING_A_TABLE = op_types.OpSet(r"(InitializeTable|LookupTableImport)(V2)?")
_tensorflow_backend = Remote("tfexplore.runtime.tensorflow.backend:TensorFlowBackend")


def checked_feeds(feeds: object) -> dict[str, Any]:
    return as_dict(feeds, "feeds", '{"x": [1, 2]}')


def check_input_names(graph: Graph, names: Iterable[str]) -> None:
    """Any tensor may be fed, but whoever names none meant an input."""
    for name in (name for name in names if name not in graph and Tensor.named(str(name)).node not in graph):
        inputs = [f"{each!r} ({graph[each].dtype}, {shape_text(graph[each].shape)})" for each in graph.inputs]
        known = f"Its inputs are {listed(inputs, 12)}." if inputs else "It has no inputs; check the node's name."
        raise UnknownNameError(f"{graph.name} has no input or node named {name!r}. {known}")


class Results(list[Any]):
    """Values in the order asked for, which can also be looked up by name."""

    def __init__(self, names: Sequence[str], values: Sequence[Any]) -> None:
        super().__init__(values)
        self._by_name = dict(zip(names, values, strict=True))

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str) and key not in self._by_name:
            raise unknown_name("result", key, self._by_name)
        return self._by_name[key] if isinstance(key, str) else super().__getitem__(key)


class Session:
    """Runs a graph. Variables keep their values between runs.

    Args:
        graph: A Graph, or anything that `load_graph` takes.
        checkpoint: The variables' values; by default a SavedModel's own, or those beside a .meta file.
        optimize: Whether TensorFlow may rewrite the graph, or LiteRT hand a TFLite model to XNNPACK.
        threads: How many threads to run on; by default as many as TensorFlow chooses, or one for TFLite.

    Attributes:
        notes: The repairs made to a copy of the graph, so that it runs.
    """

    def __init__(
        self, graph: object, checkpoint: PathLike | None = None, *, optimize: bool = True, threads: int | None = None
    ) -> None:
        self.graph = load_graph(graph)
        lite = self.graph.packaging.lite if self.graph.packaging.file else None
        if lite and checkpoint:
            raise TfExploreError(f"{self.graph.name} is a TFLite model, with its own weights. Leave out checkpoint=.")
        self._runnable = LiteRunnable(self.graph, lite) if lite else Runnable(self.graph)
        self.notes = list(self._runnable.notes)
        checkpoint = checkpoint or self.graph.packaging.checkpoint
        self.checkpoint = checkpoint_prefix(checkpoint) if checkpoint else None
        self._options = (optimize, threads)
        self._backend: HostedBackend | None = None
        self._is_closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Session of {self.graph.name!r}>"

    def close(self) -> None:
        """Free the graph and its variables in the worker."""
        if self._backend and not self._is_closed:
            self._backend.close()
        self._is_closed = True

    def run(self, fetches: str | Sequence[str] | Mapping[Any, str], feeds: Mapping[str, Any] | None = None) -> Any:
        """Compute nodes or tensors.

        Args:
            fetches: A name; or a list or dict of names, for a list or dict of their values.
            feeds: Values for placeholders, or for any other tensors, by name.
        """
        if isinstance(fetches, str):
            return self.run([fetches], feeds)[0]
        names = list(fetches.values() if isinstance(fetches, Mapping) else fetches)
        checked = self.checked(names, checked_feeds(feeds))
        values = self.backend().run(*checked)
        if isinstance(fetches, Mapping):
            return dict(zip(fetches, values, strict=True))
        return Results(names, values)

    def freeze(self, outputs: str | Sequence[str]) -> Graph:
        """A part of the graph, with its variables' present values as constants.

        Args:
            outputs: The node or nodes that the part must compute.
        """
        if self.graph.packaging.file:
            raise TfExploreError(f"{self.graph.name} is a TFLite model, which is frozen already. Use graph.save().")
        names = [self.graph[name].name for name in ([outputs] if isinstance(outputs, str) else outputs)]
        self._refuse_blocked(self.graph.wiring.upstream(names))
        frozen = self.backend().apply(methodcaller("freeze", names))
        return Graph(GraphDef.FromString(frozen), f"{self.graph.name} (frozen)", self.notes)

    def checked(self, fetches: Sequence[str], feeds: Mapping[str, Any]) -> tuple[list[str], dict[str, Array]]:
        """Fetches and feeds by tensor name. All that is wrong with them is said before anything runs."""
        check_input_names(self.graph, feeds)
        wanted = [self.graph.tensor(name) for name in fetches]
        given = {self.graph.tensor(name): np.asarray(value) for name, value in feeds.items()}
        for (name, port), value in given.items():
            shape = self.graph[name].shape_at(port) if self.graph[name].op in op_types.PLACEHOLDERS else None
            if not fits(value.shape, shape):
                raise TfExploreError(
                    f"{name!r} takes {shape_text(shape)}, but was fed {shape_text(value.shape)}. Reshape it."
                )
        if (lite := self.graph.packaging.lite).data:
            if absent := [tensor for tensor in (*wanted, *given) if tensor.port and tensor not in lite.tensors]:
                raise TfExploreError(f"Node {absent[0].node!r} has no output {absent[0].port}. Check the name.")
            given = {tensor: as_stored(value, self.graph[str(tensor)]) for tensor, value in given.items()}
        needed = self.needed_for(wanted, set(given))
        self._refuse_blocked(needed)
        if unfed := sorted(name for name in needed if self.graph[name].op in op_types.PLACEHOLDERS):
            raise TfExploreError(
                f"The run needs a value for {listed([repr(name) for name in unfed], 6)}. Add it to the feeds."
            )
        return list(map(str, wanted)), {str(tensor): value for tensor, value in given.items()}

    def needed_for(self, wanted: Sequence[Tensor], fed: set[Tensor]) -> set[str]:
        """The nodes that must run to compute the wanted tensors, given the fed ones."""

        def needs(name: str) -> list[str]:
            node = self.graph[name]
            names = [*(source.node for source in node.sources if source not in fed), *node.controls]
            return [
                need for need in names if need in self.graph and not (Tensor(need) in fed and need in node.controls)
            ]

        return reach((tensor.node for tensor in wanted if tensor not in fed), needs)

    def backend(self) -> HostedBackend:
        """What runs the graph in the worker. It is started on first need, and again if the worker was replaced."""
        if self._is_closed:
            raise TfExploreError("This Session is closed. Open a new one.")
        if self._backend is None or not self._backend.is_open:
            if self._backend and self.graph.variables:
                self.notes.append("The worker was restarted, so variables lost any values that runs had given them.")
            self._backend = self._start()
        return self._backend

    def _start(self) -> HostedBackend:
        if isinstance(self._runnable, LiteRunnable):
            return self._runnable.start(*self._options)
        backend = HostedBackend(_tensorflow_backend, self._runnable.proto.SerializeToString(), *self._options)
        if self.checkpoint:
            keys = checkpoint_keys(self.graph)
            absent = backend.apply(methodcaller("restore", self.checkpoint, keys))
            if absent and len(absent) == len(keys):
                raise TfExploreError(
                    f"{self.checkpoint} holds none of this graph's variables. Give its own checkpoint."
                )
            if absent:
                self.notes.append(f"The checkpoint lacks {counted(len(absent), 'variable')}: {listed(absent)}.")
        elif initializer := self.graph.packaging.initializer:
            backend.run([str(Tensor(initializer))], {})
        if fillers := self._table_fillers():
            backend.run([str(Tensor(name)) for name in fillers], {})
        return backend

    def _table_fillers(self) -> list[str]:
        """The nodes that fill lookup tables from constants."""
        graph = self.graph

        def fills(node: Node) -> bool:
            return node.op in _FILLING_A_TABLE or any(graph.functions[f].runs_any(_FILLING_A_TABLE) for f in node.calls)

        def can_run(name: str) -> bool:
            needed = graph.wiring.upstream([name])
            return not any(need in refusals or graph[need].op in op_types.PLACEHOLDERS for need in needed)

        refusals = self._runnable.refusals
        candidates = (*graph.of_any(_FILLING_A_TABLE), *graph.of_any(op_types.CALLS))
        return [name for name in candidates if can_run(name) and fills(graph[name])]

    def _refuse_blocked(self, needed: set[str]) -> None:
        # The last is the nearest to what was asked for, so feeding it may be all that it takes.
        if blocked := [name for name in self._runnable.refusals if name in needed]:
            others = f" So it is with {counted(len(blocked) - 1, 'other node')}." if blocked[1:] else ""
            raise TfExploreError(
                f"Node {blocked[-1]!r} cannot run: {self._runnable.refusals[blocked[-1]]}.{others} Feed its outputs, "
                "or fetch something that does not need it."
            )
