"""What a box holds, in words, whatever its nodes are called."""

from collections import Counter
from collections.abc import Iterable

from tfexplore.drawing.hierarchy import Box
from tfexplore.graph import op_types
from tfexplore.graph.graph import Graph
from tfexplore.graph.op_types import Category, op_category
from tfexplore.utils.formatting import counted

_LAYER_WORDS = {Category.CONVOLUTION: ("conv", "convs"), Category.MATRIX_PRODUCT: ("matmul", "matmuls")}


class Holdings:
    def __init__(self, graph: Graph) -> None:
        self.graph, self.op_of = graph, graph.columns.op_of
        self.kinds: dict[str, Category] = {}  # of the layers; Keras makes a call of a grouped convolution
        for kind in reversed(_LAYER_WORDS):
            calls = (name for name in graph.of_any(op_types.CALLS) if self._wraps_one(name, kind))
            self.kinds |= dict.fromkeys([*graph.of_category(kind), *calls], kind)

    def _wraps_one(self, call: str, kind: Category) -> bool:
        return any(len(self.graph.functions[name].of_category(kind)) == 1 for name in self.graph[call].calls)

    def layers(self, box: Box) -> list[str]:
        """Its convolutions and matrix products."""
        return list(filter(self.kinds.__contains__, box.members))

    def caption(self, box: Box) -> str:
        if box.is_node:
            return self.op_of(box.name)
        kinds = Counter(self.kinds[name] for name in self.layers(box))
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
