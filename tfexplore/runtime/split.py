"""Runs a graph whose middle part has been converted to another format, while both ends stay in TensorFlow."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from tfexplore.graph.graph import Graph
from tfexplore.graph.tensors import Array, Tensor
from tfexplore.runtime.backend import Backend, NoProfilerError, ProfiledRun, Request
from tfexplore.runtime.hosting import HostedBackend
from tfexplore.runtime.model import Model


class Cut(NamedTuple):
    """The tensors at the boundary between a graph and its middle part."""

    inputs: list[str]
    outputs: list[str]
    bypassing: list[str]  # The tensors that are computed before the middle part and read after it.


class SplitModel(Model):
    """A model whose middle part runs as a separate model. That model's input and output names are the cut's tensors."""

    def __init__(self, whole: Model, middle: Model, cut: Cut) -> None:
        super().__init__(whole.session, whole.inputs, whole.outputs, middle.threads)
        self.whole, self.middle, self.cut = whole, middle, cut
        names = {name: str(middle.graph.tensor(tensor)) for name, tensor in (middle.inputs | middle.outputs).items()}
        self._backend = HostedBackend(_SplitBackend, whole.backend(), middle.backend(), cut, names)

    def backend(self) -> HostedBackend:
        return self._backend

    @property
    def deployable_graph(self) -> Graph:
        return self.middle.graph

    @property
    def size_bytes(self) -> int:
        fetches = [self.graph.tensor(name) for name in (*self.outputs.values(), *self.cut.inputs)]
        ends = self.session.needed_for(fetches, set(map(Tensor.named, self.cut.outputs)))
        return self.middle.size_bytes + sum(self.graph[name].proto.ByteSize() for name in ends)

    def close(self) -> None:
        """Close the middle part. The whole model stays open, since it is shared."""
        self._backend.close()
        self.middle.close()


class _SplitBackend:
    """Runs the three parts in the worker. `middle_names` maps each tensor of the cut to its name in `middle`."""

    def __init__(self, whole: Backend, middle: Backend, cut: Cut, middle_names: dict[str, str]) -> None:
        self.whole, self.middle, self.cut, self.middle_names = whole, middle, cut, middle_names
        self.settings = middle.settings

    def run(self, request: Request) -> list[Array | None]:
        values: dict[str, Any] = dict(request.feeds)
        if before := list(
            dict.fromkeys(name for name in (*self.cut.inputs, *self.cut.bypassing) if name not in values)
        ):
            values |= zip(before, self.whole.run(Request(before, request.feeds)), strict=True)
        feeds = {self.middle_names[name]: values[name] for name in self.cut.inputs}
        fetches = [self.middle_names[name] for name in self.cut.outputs]
        values |= zip(self.cut.outputs, self.middle.run(Request(fetches, feeds)), strict=True)
        return self.whole.run(Request(request.fetches, values))

    def prepare(self, request: Request) -> Callable[[], object]:
        return partial(self.run, request)

    def profile(self, request: Request) -> ProfiledRun:
        raise NoProfilerError("the model runs in two runtimes")

    def close(self) -> None:
        """Do nothing, since the two backends belong to their models."""
