"""What a box holds, in words, whatever its nodes are called."""

from collections import Counter
from collections.abc import Iterable

from tfexplore.drawing.hierarchy import Box
from tfexplore.graph.graph import Graph
from tfexplore.graph.op_types import Category, op_category
from tfexplore.wording import counted

_LAYER_WORDS = {Category.CONVOLUTION: ("conv", "convs"), Category.MATRIX_PRODUCT: ("matmul", "matmuls")}


class Holdings:
    def __init__(self, graph: Graph) -> None:
        self.graph, self.op_of = graph, graph.columns.op_of
        self._layers = set(graph.of_category(*_LAYER_WORDS))

    def layers(self, box: Box) -> list[str]:
        """Its convolutions and matrix products."""
        return list(filter(self._layers.__contains__, box.members))

    def caption(self, box: Box) -> str:
        if box.is_node:
            return self.op_of(box.name)
        kinds = Counter(op_category(self.op_of(name)) for name in self.layers(box))
        layers = [counted(kinds[kind], *words) for kind, words in _LAYER_WORDS.items() if kinds[kind]]
        return ", ".join([counted(len(box.members), "op"), *layers])

    def title(self, names: Iterable[str]) -> str:
        """The op types that matter most: layers before all, plumbing last."""
        counts = Counter(map(self.op_of, names))
        ops = sorted(counts, key=lambda op: (_importance(op_category(op)), counts[op]), reverse=True)
        return ", ".join(ops[:2]) + (", …" if ops[2:] else "")


def _importance(category: Category) -> int:
    if category.applies_weights:
        return 3
    if category in (Category.SHAPE, Category.CONTROL_FLOW, Category.VARIABLE, Category.CONSTANT):
        return 0
    return 1 if category is Category.ARITHMETIC else 2
