"""Looks at a graph's tensors on one image."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from PIL import Image

from tfexplore.errors import TfExploreError
from tfexplore.graph import op_types
from tfexplore.graph.graph import Graph, load_graph
from tfexplore.graph.op_types import Category
from tfexplore.graph.structure import Node
from tfexplore.graph.tensors import Array
from tfexplore.runtime.backend import Backend, Feeds
from tfexplore.runtime.made_up import initialize, with_made_up_feeds
from tfexplore.runtime.session import Session, checked_feeds
from tfexplore.samples.axis_order import arranged, layout_of
from tfexplore.samples.images import load_image, to_bytes_range

_USUAL_SIZE = 300  # where the graph does not say


class Probe:
    """Gives any tensor of a graph on one image.

    Args:
        graph: A Graph, or anything that `load_graph` takes.
        image: A path, bytes, a PIL image or an array. It goes in as RGB in 0..255, resized to the input.
        feeds: Values for other inputs, or for that one instead.
    """

    def __init__(self, graph: object, image: Any, feeds: Mapping[str, Any] | None = None) -> None:
        self.graph = load_graph(graph)
        entry = image_input(self.graph)
        if entry is None:
            raise TfExploreError(f"{self.graph.name} has no input that takes an image. Run it with tx.Session instead.")
        self.feeds = {entry.name: _fitted(to_bytes_range(load_image(image)), entry)} | checked_feeds(feeds)
        self.session = Session(self.graph, optimize=False)
        self.notes = initialize(self.session)

    def tensor(self, name: str) -> Array | None:
        """The value of a node or tensor.

        Args:
            name: Such as "conv1/Relu" or "split:1".
        """
        feeds, _ = with_made_up_feeds(self.session, [name], self.feeds, {})
        value: Array | None = self.session.run(name, feeds)
        return value

    def first_nan(self) -> str | None:
        """The first node on the way to the outputs whose result has a NaN. Branches and loops are not looked into."""
        graph, wiring = self.graph, self.graph.wiring
        joins = set(graph.of_op("Exit", "Merge"))
        inside = wiring.downstream(graph.of_op("Switch", "Enter"), stop_at=joins)
        settled = {name for name in joins if wiring.consumers[name] and not inside.intersection(wiring.consumers[name])}
        needed = wiring.upstream(graph.outputs) - (inside - settled)
        watched = [
            name
            for name in wiring.ordered
            if name in needed and "float" in (graph[name].dtype or "") and graph[name].op != "VarHandleOp"
        ]
        feeds, _ = with_made_up_feeds(self.session, watched, self.feeds, {})
        checked = self.session.checked(watched, feeds)
        found = self.session.backend().apply(_with_nans, *checked)
        return graph[found[0]].name if found else None

    def close(self) -> None:
        """Free the graph in the worker."""
        self.session.close()


def _with_nans(backend: Backend, fetches: list[str], feeds: Feeds) -> list[str]:
    """Called in the worker, so that only names cross."""
    values = backend.run(fetches, feeds)
    return [name for name, value in zip(fetches, values, strict=True) if value is not None and np.isnan(value).any()]


def image_input(graph: Graph) -> Node | None:
    inputs = [graph[name] for name in graph.inputs if graph[name].op in op_types.PLACEHOLDERS]
    numeric = [node for node in inputs if (node.dtype or "").startswith(("float", "uint8"))]
    shaped = [node for node in numeric if node.shape and len(node.shape) in (3, 4)]
    is_convolutional = bool(graph.of_category(Category.CONVOLUTION))
    return next(iter(shaped or [node for node in numeric if node.shape is None and is_convolutional]), None)


def _fitted(pixels: Array, entry: Node) -> Array:
    shape = entry.shape or (1, _USUAL_SIZE, _USUAL_SIZE, 3)
    layout = "NHW" if len(shape) == 3 and (shape[2] or 0) > 4 and shape[0] in (None, 1) else layout_of(shape)
    sizes = dict(zip(layout, shape, strict=True))
    picture = Image.fromarray(pixels).resize((sizes["W"] or pixels.shape[1], sizes["H"] or pixels.shape[0]))
    fitted = np.atleast_3d(np.asarray(picture.convert("L") if sizes.get("C", 1) == 1 else picture))
    return arranged(fitted, layout, sizes.get("N") or 1).astype(entry.dtype)
