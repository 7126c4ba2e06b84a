"""Looks at a graph's tensors on one image."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tfexplore.errors import TfExploreError
from tfexplore.graph.analysis.control_flow import unsettled
from tfexplore.graph.graph import load_graph
from tfexplore.graph.tensors import Array, Tensor
from tfexplore.runtime.backend import Backend, Feeds
from tfexplore.runtime.image_feeds import as_fed, fitted_to, image_input, pixel_range
from tfexplore.runtime.inner_outputs import with_inner_output
from tfexplore.runtime.made_up import initialize, with_made_up_feeds
from tfexplore.runtime.session import Session, check_input_names, checked_feeds
from tfexplore.samples.images import load_image, to_bytes_range
from tfexplore.utils.formatting import number


class Probe:
    """Gives any tensor of a graph on one image.

    Args:
        graph: A Graph, or anything that `load_graph` takes.
        image: A path, bytes, a PIL image or an array. It goes in as RGB in 0..255, resized to the input; for a
            quantised model, spread over the range that the input was calibrated on.
        feeds: Values for other inputs, or for that one instead. Floats are quantised where the model asks.

    Attributes:
        notes: What keeps the values from being the model's own on that image, such as inputs that were made up.
    """

    def __init__(self, graph: object, image: Any, feeds: Mapping[str, Any] | None = None) -> None:
        self.graph = load_graph(graph)
        entry = image_input(self.graph)
        if entry is None:
            raise TfExploreError(f"{self.graph.name} has no input that takes an image. Run it with tx.Session instead.")
        feeds = checked_feeds(feeds)
        check_input_names(self.graph, feeds)
        given = {name: self._as_fed(name, np.asarray(value)) for name, value in feeds.items()}
        is_replaced = Tensor(entry.name) in map(self.graph.tensor, given)
        self.feeds = given if is_replaced else {entry.name: fitted_to(to_bytes_range(load_image(image)), entry)} | given
        self.session = Session(self.graph, optimize=bool(self.graph.packaging.file))  # XNNPACK keeps every tensor
        self.notes = initialize(self.session)
        if not is_replaced and (ends := pixel_range(entry)):
            self.notes.append(f"Pixels go in as {number(ends[0])} to {number(ends[1])}, the input's quantised range.")

    def _as_fed(self, name: str, value: Array) -> Array:
        node = self.graph[name]
        return as_fed(value, node) if node.quantization and value.dtype.kind == "f" else value

    def tensor(self, name: str, function: str | None = None) -> Array | None:
        """The value of a node or tensor; if it is quantised, the real values that it stands for.

        Args:
            name: Such as "conv1/Relu" or "split:1". It may lie inside a function that the outputs call.
            function: The library function that it lies in, where the name alone does not tell.
        """
        is_inner = bool(function) or not (name in self.graph or Tensor.named(name).node in self.graph)
        if is_inner and (exposed := with_inner_output(self.graph, name, function)):
            with Session(exposed.graph, optimize=False) as session:
                initialize(session)
                return self._run(session, exposed.tensor)
        if function:
            raise TfExploreError(
                f"{name!r} in {function} gives no tensor on the way to the outputs, or lies in a branch or a loop. "
                "Probe the node that runs that function."
            )
        node = self.graph[name]
        if node.op == "Const" and self.graph.packaging.file:
            return node.real_value
        value = self._run(self.session, name)
        return node.quantization.real(value) if node.quantization and value is not None else value

    def _run(self, session: Session, name: str) -> Array | None:
        value: Array | None = session.run(name, self._feeds_for(session, [name]))
        return value

    def _feeds_for(self, session: Session, names: list[str]) -> dict[str, Any]:
        feeds, notes = with_made_up_feeds(session, names, self.feeds, {})
        self.notes += [note for note in notes if note not in self.notes]
        return feeds

    def first_nan(self) -> str | None:
        """The first node on the way to the outputs whose result has a NaN. Branches and loops are not looked into."""
        graph, wiring = self.graph, self.graph.wiring
        if graph.packaging.file:
            watched = [name for name in graph.packaging.schedule[0] if "float" in (graph[name].dtype or "")]
            return self._first_with_nans(watched)
        needed = wiring.upstream(graph.outputs) - unsettled(graph)
        watched = [
            name
            for name in wiring.ordered
            if name in needed and "float" in (graph[name].dtype or "") and graph[name].op != "VarHandleOp"
        ]
        return self._first_with_nans(watched)

    def _first_with_nans(self, watched: list[str]) -> str | None:
        checked = self.session.checked(watched, self._feeds_for(self.session, watched))
        found = self.session.backend().apply(_with_nans, *checked)
        return self.graph[found[0]].name if found else None

    def close(self) -> None:
        """Free the graph in the worker."""
        self.session.close()


def _with_nans(backend: Backend, fetches: list[str], feeds: Feeds) -> list[str]:
    """Called in the worker, so that only names cross."""
    values = backend.run(fetches, feeds)
    return [name for name, value in zip(fetches, values, strict=True) if value is not None and np.isnan(value).any()]


def all_nan(backend: Backend, fetches: list[str], feeds: Feeds) -> list[str]:
    """The fetches that hold nothing else. Called in the worker."""
    values = zip(fetches, backend.run(fetches, feeds), strict=True)
    return [name for name, v in values if v is not None and v.size and v.dtype.kind == "f" and np.isnan(v).all()]
