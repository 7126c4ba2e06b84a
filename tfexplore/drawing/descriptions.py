"""Titles and captions that describe a box by its op types rather than by its nodes' names."""

from collections import Counter
from collections.abc import Iterable
from functools import cached_property

from tfexplore.drawing.hierarchy import Box
from tfexplore.graph import op_types
from tfexplore.graph.analysis.variables import weight_titles
from tfexplore.graph.graph import Graph
from tfexplore.graph.op_types import Category, op_category
from tfexplore.utils.formatting import format_count

_LAYER_WORDS = {Category.CONVOLUTION: ("conv", "convs"), Category.MATRIX_PRODUCT: ("matmul", "matmuls")}
_WEIGHT_HOLDERS = ("VarHandleOp", op_types.ARGUMENT)


class BoxDescriber:
    """The layers and op types in a graph's boxes. A layer is a convolution or a matrix product."""

    def __init__(self, graph: Graph) -> None:
        self.graph, self.op_of = graph, graph.columns.op_of
        # The category of each layer. Keras wraps a grouped convolution in a call, so such a call is a layer too.
        self.kinds: dict[str, Category] = {}
        for kind in reversed(_LAYER_WORDS):
            calls = (name for name in graph.of_any(op_types.CALLS) if self._wraps_one(name, kind))
            self.kinds |= dict.fromkeys([*graph.of_category(kind), *calls], kind)

    def _wraps_one(self, call: str, kind: Category) -> bool:
        return any(len(self.graph.functions[name].of_category(kind)) == 1 for name in self.graph[call].calls)

    def layers(self, box: Box) -> list[str]:
        """Return the convolutions and matrix products in a box."""
        return list(filter(self.kinds.__contains__, box.members))

    @cached_property
    def weight_titles(self) -> dict[str, str]:
        return weight_titles(self.graph)

    def label(self, box: Box) -> str:
        """Return a box's label. TensorFlow names a traced weight after the op that reads it, which says little."""
        is_weight = box.is_node and self.op_of(box.name) in _WEIGHT_HOLDERS
        title = self.weight_titles.get(box.name, box.name) if is_weight else box.name
        return box.label if title == box.name else title

    def op_title(self, name: str) -> str:
        """Return a node's op type, or a plain word for the argument of a function."""
        if (op := self.op_of(name)) != op_types.ARGUMENT:
            return op
        return "Weight" if name in self.weight_titles else "Input"

    def caption(self, box: Box) -> str:
        if box.is_node:
            return self.op_title(box.name)
        kinds = Counter(self.kinds[name] for name in self.layers(box))
        layers = [format_count(kinds[kind], *words) for kind, words in _LAYER_WORDS.items() if kinds[kind]]
        return ", ".join([format_count(len(box.members), "op"), *layers])

    def title(self, names: Iterable[str]) -> str:
        """Return a title made of the two most important op types among the nodes."""
        counts = Counter(map(self.op_title, names))
        ops = sorted(counts, key=lambda op: (_importance(op_category(op)), counts[op]), reverse=True)
        return ", ".join(ops[:2]) + (", …" if ops[2:] else "")


def _importance(category: Category) -> int:
    if category.applies_weights:
        return 3
    if category in (Category.SHAPE, Category.CONTROL_FLOW, Category.VARIABLE, Category.CONSTANT):
        return 0
    return 1 if category is Category.ARITHMETIC else 2
