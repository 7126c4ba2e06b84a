"""Colour schemes for boxes: by the most common category among their nodes, or by the sum of a quantity."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import cycle
from typing import NamedTuple, Protocol

from tfexplore.drawing.folding import Folding
from tfexplore.drawing.hierarchy import Box
from tfexplore.drawing.palette import CATEGORY_COLOURS, DISTINCT_COLOURS
from tfexplore.graph.analysis.roles import ROLES
from tfexplore.graph.op_types import Category, op_category
from tfexplore.utils.formatting import format_si

NEUTRAL = "#999999"
_HEAT = ("#f6d746", "#fca50a", "#f37819", "#dd513a", "#bc3754")
# A box gets the category of its layers if it has any. The minor categories are used only if it has nothing else.
_MINOR_CATEGORIES = (Category.CONSTANT, Category.SHAPE, Category.CONTROL_FLOW, Category.VARIABLE, Category.OTHER)
_LAYER_CATEGORIES = (Category.CONVOLUTION, Category.MATRIX_PRODUCT)
_PRECEDENCE: dict[str, int] = dict.fromkeys(_LAYER_CATEGORIES, 1) | dict.fromkeys(_MINOR_CATEGORIES, -1)


class Paint(NamedTuple):
    """The colour of a box."""

    colour: str
    remark: str = ""  # Text that is added to the box's caption.
    strength: float = 0.16  # The opacity of the fill.


FAINT = Paint(NEUTRAL, strength=0.06)  # For the boxes to which a colour scheme does not apply.
Legend = list[tuple[str, str]]


@dataclass
class Categories:
    """A colour scheme that gives each box the colour of the most common category among its nodes."""

    category: Callable[[str], str | None]
    colours: Mapping[str, str]
    precedence: Mapping[str, int] = field(default_factory=dict)  # A higher precedence wins over a higher count.

    def paint(self, boxes: Sequence[Box]) -> tuple[dict[Box, Paint], Legend]:
        chosen = {box: self._most_common(box.members) for box in boxes}
        paints = {box: Paint(self.colours.get(name or "", NEUTRAL)) for box, name in chosen.items()}
        return paints, [(str(name), colour) for name, colour in self.colours.items() if name in chosen.values()]

    def _most_common(self, names: list[str]) -> str | None:
        counts = Counter(filter(None, map(self.category, names)))
        return max(counts, key=lambda name: (self.precedence.get(name, 0), counts[name]), default=None)


@dataclass
class Amounts:
    """A colour scheme that shows the sum of a quantity, such as time, over the nodes of each box."""

    amounts: Mapping[str, float]
    describe: Callable[[float], str]
    nodes_in: Callable[[Box], Iterable[str]] = lambda box: box.members

    def total(self, names: Iterable[str]) -> float:
        return sum(self.amounts.get(name, 0) for name in names)

    def paint(self, boxes: Sequence[Box]) -> tuple[dict[Box, Paint], Legend]:
        totals = {box: self.total(self.nodes_in(box)) for box in boxes}
        most = max(totals.values(), default=0)
        paints = dict.fromkeys(boxes, FAINT)
        for box, total in totals.items():
            if total > 0:
                level = min(len(_HEAT) - 1, int((total / most) ** 0.5 * len(_HEAT)))
                paints[box] = Paint(_HEAT[level], self.describe(total), 0.2 + 0.07 * level)
        bounds = [most * (level / len(_HEAT)) ** 2 for level in range(1, len(_HEAT) + 1)]
        scale = [(f"≤ {self.describe(bound)}", colour) for bound, colour in zip(bounds, _HEAT, strict=True) if most]
        return paints, [("none", NEUTRAL), *scale]


class Colouring(Protocol):
    def paint(self, boxes: Sequence[Box]) -> tuple[dict[Box, Paint], Legend]: ...


Colourings = Mapping[str, Callable[[Folding], Colouring]]


def _by_value(values: Mapping[str, str | None]) -> Categories:
    most_common = [value for value, _ in Counter(filter(None, values.values())).most_common()]
    return Categories(values.get, dict(zip(most_common, cycle(DISTINCT_COLOURS))))


def parameters(folding: Folding) -> Amounts:
    """Return the colour scheme for parameter counts. A hidden weight counts towards the node that uses it."""
    counts: dict[str, float] = defaultdict(float)
    for name, count in folding.graph.params.items():
        counts[folding.drawn_as(name)] += count
    return Amounts(counts, lambda count: f"{format_si(count)} params")


COLOURINGS: Colourings = {
    "role": lambda folding: Categories(folding.graph.roles.get, dict(zip(ROLES, DISTINCT_COLOURS, strict=True))),
    "op kind": lambda folding: Categories(
        lambda name: op_category(folding.describer.op_of(name)), CATEGORY_COLOURS, _PRECEDENCE
    ),
    "device": lambda folding: _by_value({name: node.device for name, node in folding.graph.by_name.items()}),
    "dtype": lambda folding: _by_value({name: node.dtype for name, node in folding.graph.by_name.items()}),
    "parameters": parameters,
    "FLOPs": lambda folding: Amounts(folding.graph.flops, lambda count: format_si(count, "FLOP")),
}
