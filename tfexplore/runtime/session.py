"""Runs a whole graph, in the worker."""

import uuid
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from tfexplore import protos
from tfexplore.errors import TfExploreError, as_dict, unknown_name
from tfexplore.files import PathLike
from tfexplore.graph.graph import Graph
from tfexplore.graph.readers import load_graph
from tfexplore.graph.tensors import Array, Tensor
from tfexplore.graph.wiring import reach
from tfexplore.runtime.checkpoints import checkpoint_keys, checkpoint_prefix
from tfexplore.runtime.repairs import Runnable
from tfexplore.wording import counted, listed, shape_text
from tfexplore.worker import Remote, worker

_start, _is_open, _call, _stop = (
    Remote(f"tfexplore.runtime.tensorflow.backend:{name}") for name in ("start", "is_open", "call", "stop")
)


def checked_feeds(feeds: object) -> dict[str, Any]:
    return as_dict(feeds, "feeds", '{"x": [1, 2]}')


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
    """Variables keep their values between runs. `notes` lists the repairs made to a copy of the graph."""

    def __init__(
        self, graph: object, checkpoint: PathLike | None = None, *, optimize: bool = True, threads: int | None = None
    ) -> None:
        self.graph = load_graph(graph)
        self._runnable = Runnable(self.graph)
        self.notes = list(self._runnable.notes)
        checkpoint = checkpoint or self.graph.packaging.checkpoint
        self.checkpoint = checkpoint_prefix(checkpoint) if checkpoint else None
        self._key, self._options = uuid.uuid4().hex, (optimize, threads)
        self._has_started = self._is_closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Session of {self.graph.name!r}>"

    def close(self) -> None:
        if self._has_started and not self._is_closed and worker.is_running:
            worker.call(_stop, self._key)
        self._is_closed = True

    def run(self, fetches: str | Sequence[str] | Mapping[Any, str], feeds: Mapping[str, Any] | None = None) -> Any:
        """The value of a node or tensor; for several, their values, in a list or dict as they were named."""
        names = (
            [fetches]
            if isinstance(fetches, str)
            else list(fetches.values() if isinstance(fetches, Mapping) else fetches)
        )
        values = self.call("run", *self.checked(names, checked_feeds(feeds)))
        if isinstance(fetches, Mapping):
            return dict(zip(fetches, values, strict=True))
        return values[0] if isinstance(fetches, str) else Results(names, values)

    def freeze(self, outputs: str | Sequence[str]) -> Graph:
        """The part of the graph that computes `outputs`, with its variables' present values as constants."""
        names = [self.graph[name].name for name in ([outputs] if isinstance(outputs, str) else outputs)]
        self._refuse_blocked(self.graph.wiring.upstream(names))
        return Graph(protos.parse("GraphDef", self.call("freeze", names)), f"{self.graph.name} (frozen)", self.notes)

    def checked(self, fetches: Sequence[str], feeds: Mapping[str, Any]) -> tuple[list[str], dict[str, Array]]:
        """Fetches and feeds by tensor name. All that is wrong with them is said before anything runs."""
        wanted = [self._tensor(name) for name in fetches]
        given = {self._tensor(name): np.asarray(value) for name, value in feeds.items()}
        for (name, port), value in given.items():
            shape = self.graph[name].shape_at(port) if self.graph[name].op == "Placeholder" else None
            if shape is not None and (
                len(shape) != value.ndim or any(s not in (None, v) for s, v in zip(shape, value.shape, strict=True))
            ):
                raise TfExploreError(
                    f"{name!r} takes {shape_text(shape)}, but was fed {shape_text(value.shape)}. Reshape it."
                )
        needed = self.needed_for(wanted, set(given))
        self._refuse_blocked(needed)
        if unfed := sorted(name for name in needed if self.graph[name].op == "Placeholder"):
            raise TfExploreError(
                f"The run needs a value for {listed([repr(name) for name in unfed], 6)}. Add it to the feeds."
            )
        return list(map(str, wanted)), {str(tensor): value for tensor, value in given.items()}

    def needed_for(self, wanted: Sequence[Tensor], fed: set[Tensor]) -> set[str]:
        def needs(name: str) -> list[str]:
            node = self.graph[name]
            names = [*(source.node for source in node.sources if source not in fed), *node.controls]
            return [
                need for need in names if need in self.graph and not (Tensor(need) in fed and need in node.controls)
            ]

        return reach((tensor.node for tensor in wanted if tensor not in fed), needs)

    def call(self, method: str, *arguments: object) -> Any:
        """Call the session in the worker, starting it there if need be."""
        if self._is_closed:
            raise TfExploreError("This Session is closed. Open a new one.")
        if not (self._has_started and worker.call(_is_open, self._key)):
            self._start()
        return worker.call(_call, self._key, method, *arguments)

    def _start(self) -> None:
        if self._has_started and self.graph.variables:
            self.notes.append("The worker was restarted, so variables lost any values that runs had given them.")
        worker.call(_start, self._key, self._runnable.proto.SerializeToString(), *self._options)
        if self.checkpoint:
            keys = checkpoint_keys(self.graph)
            absent = worker.call(_call, self._key, "restore", self.checkpoint, keys)
            if absent and len(absent) == len(keys):
                raise TfExploreError(
                    f"{self.checkpoint} holds none of this graph's variables. Give its own checkpoint."
                )
            if absent:
                self.notes.append(f"The checkpoint lacks {counted(len(absent), 'variable')}: {listed(absent)}.")
        elif initializer := self.graph.packaging.initializer:
            worker.call(_call, self._key, "run", [str(Tensor(initializer))], {})
        self._has_started = True

    def _tensor(self, name: str) -> Tensor:
        node = self.graph[name].name
        return Tensor(node) if node == name else Tensor.named(name)

    def _refuse_blocked(self, needed: set[str]) -> None:
        # The last is the nearest to what was asked for, so feeding it may be all that it takes.
        if blocked := [name for name in self._runnable.refusals if name in needed]:
            if reason := self.graph.packaging.not_runnable:
                raise TfExploreError(f"{self.graph.name} cannot run here: {reason}")
            others = f" So it is with {counted(len(blocked) - 1, 'other node')}." if blocked[1:] else ""
            raise TfExploreError(
                f"Node {blocked[-1]!r} cannot run: {self._runnable.refusals[blocked[-1]]}.{others} Feed its outputs, "
                "or fetch something that does not need it."
            )
