"""Runs a whole graph, in the worker."""

from collections.abc import Container, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, ClassVar, Self

import numpy as np

from tfexplore.errors import TfExploreError, UnknownNameError, as_count, as_dict, unknown_name
from tfexplore.files import PathLike
from tfexplore.graph import op_types
from tfexplore.graph.graph import Graph, load_graph
from tfexplore.graph.tensors import Array, Tensor, fits
from tfexplore.graph.wiring import reach
from tfexplore.protos.messages import GraphDef
from tfexplore.runtime.backend import Request
from tfexplore.runtime.formats import RUNNERS
from tfexplore.runtime.hosting import HostedBackend, LocalBackend
from tfexplore.utils.formatting import format_count, format_list, shape_text


def checked_feeds(feeds: object) -> dict[str, Array]:
    return {name: _as_array(name, value) for name, value in as_dict(feeds, "feeds", '{"x": [1, 2]}').items()}


def _as_array(name: str, value: Any) -> Array:
    with suppress(ValueError, TypeError, NotImplementedError):
        array = np.asarray(value)
        if array.dtype.kind != "O" or all(isinstance(each, str | bytes) for each in array.flat):
            return array
    raise TfExploreError(
        f"The value for {name!r} is not an array of numbers or strings with one shape. Pad its rows to the same length."
    )


def check_input_names(graph: Graph, names: Iterable[str]) -> None:
    """Raise an error for an unknown name. Any tensor may be fed, but the message lists only the inputs."""
    for name in (name for name in names if name not in graph and Tensor.named(str(name)).node not in graph):
        inputs = [f"{each!r} ({graph[each].dtype}, {shape_text(graph[each].shape)})" for each in graph.inputs]
        known = f"Its inputs are {format_list(inputs, 12)}." if inputs else "It has no inputs; check the node's name."
        raise UnknownNameError(f"{graph.name} has no input or node named {name!r}. {known}")


class Results(list[Any]):
    """The fetched values in order. They can also be looked up by name."""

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
        checkpoint: The variables' values. The default is a SavedModel's own, or the checkpoint beside a .meta file.
        optimize: Whether TensorFlow may rewrite the graph, and whether LiteRT uses XNNPACK for a TFLite model.
        threads: The number of threads. The default is one for each core in TensorFlow, and one in LiteRT.

    Attributes:
        notes: The repairs that were made to a copy of the graph so that it runs.
    """

    _host: ClassVar[type[HostedBackend]] = HostedBackend

    def __init__(
        self, graph: object, checkpoint: PathLike | None = None, *, optimize: bool = True, threads: int | None = None
    ) -> None:
        self.graph = load_graph(graph)
        self._runner = RUNNERS[self.graph.packaging.format](self.graph, checkpoint)
        self.notes, self.checkpoint = self._runner.notes, self._runner.checkpoint
        self._options = (optimize, None if threads in (None, 0) else as_count(threads, "threads"))
        self._backend: HostedBackend | None = None
        self._is_closed = False
        self._last_runnable: object = None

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
            fetches: A name, or a list or dict of names. The result has the same structure.
            feeds: Values for placeholders, or for any other tensors, by name.
        """
        if isinstance(fetches, str):
            return self.run([fetches], feeds)[0]
        names = list(fetches.values() if isinstance(fetches, Mapping) else fetches)
        request = self.checked(names, checked_feeds(feeds))
        values = self.backend().call("run", request)
        if isinstance(fetches, Mapping):
            return dict(zip(fetches, values, strict=True))
        return Results(names, values)

    def freeze(self, outputs: str | Sequence[str]) -> Graph:
        """Return a part of the graph, with the current values of its variables as constants.

        Args:
            outputs: The node or nodes that the part must compute.
        """
        if not self.graph.packaging.format.uses_tensorflow_ops:
            raise TfExploreError(f"{self.graph.name} is already frozen. To write it to a file, use graph.save().")
        names = [self.graph[name].name for name in ([outputs] if isinstance(outputs, str) else outputs)]
        self._check_allowed(self.graph.wiring.upstream(names))
        frozen = self.backend().call("freeze", names)
        return Graph(GraphDef.FromString(frozen), f"{self.graph.name} (frozen)", self.notes)

    def checked(self, fetches: Sequence[str], feeds: Mapping[str, Any]) -> Request:
        """Check the fetches and feeds without running anything, and return them by tensor name."""
        check_input_names(self.graph, feeds)
        wanted = [self.graph.tensor(name) for name in fetches]
        given = {self.graph.tensor(name): np.asarray(value) for name, value in feeds.items()}
        for (name, port), value in given.items():
            shape = self.graph[name].shape_at(port) if self.graph[name].op in op_types.PLACEHOLDERS else None
            if not fits(value.shape, shape):
                raise TfExploreError(
                    f"{name!r} takes {shape_text(shape)}, but was fed {shape_text(value.shape)}. Reshape it."
                )
        for tensor in (*wanted, *given):
            self._runner.check_tensor(tensor)
        converted = {str(tensor): self._runner.convert_feed(tensor, value) for tensor, value in given.items()}
        self._check_runnable(tuple(wanted), frozenset(given))
        return Request(list(map(str, wanted)), converted)

    def _check_runnable(self, wanted: tuple[Tensor, ...], fed: frozenset[Tensor]) -> None:
        if (wanted, fed) == self._last_runnable:  # The check walks the whole graph, which is slow in a loop.
            return
        needed = self.needed_for(wanted, fed)
        self._check_allowed(needed)
        if unfed := sorted(name for name in needed if self.graph[name].op in op_types.PLACEHOLDERS):
            raise TfExploreError(
                f"The run needs a value for {format_list([repr(name) for name in unfed], 6)}. Add it to the feeds."
            )
        self._last_runnable = wanted, fed

    def needed_for(self, wanted: Sequence[Tensor], fed: Container[Tensor]) -> set[str]:
        """Return the nodes that must run to compute the wanted tensors, given the fed ones."""

        def needs(name: str) -> list[str]:
            node = self.graph[name]
            names = [*(source.node for source in node.sources if source not in fed), *node.controls]
            return [
                need for need in names if need in self.graph and not (Tensor(need) in fed and need in node.controls)
            ]

        return reach((tensor.node for tensor in wanted if tensor not in fed), needs)

    def backend(self) -> HostedBackend:
        """Return the graph's backend. It is started on first use, and again if the worker was replaced."""
        if self._is_closed:
            raise TfExploreError("This Session is closed. Open a new one.")
        if self._backend is None or not self._backend.is_open:
            if self._backend and self.graph.variables:
                self.notes.append("The worker was restarted, so the variables lost the values that runs had assigned.")
            self._backend = self._runner.start(self._host, *self._options)
        return self._backend

    def _check_allowed(self, needed: set[str]) -> None:
        # The last refused node is the closest to the fetches, so feeding its outputs may be enough.
        if refused := [name for name in self._runner.refusals if name in needed]:
            others = f" {format_count(len(refused) - 1, 'other node')} cannot run either." if refused[1:] else ""
            raise TfExploreError(
                f"Node {refused[-1]!r} cannot run: {self._runner.refusals[refused[-1]]}.{others} Feed values for its "
                "outputs, or fetch a tensor that does not depend on it."
            )


class LocalSession(Session):
    """Runs a graph in this process instead of the worker."""

    _host = LocalBackend
