"""Colour schemes that show the measurements of a profile on the graph."""

from collections.abc import Callable, Sequence
from functools import cache, partial

from tfexplore.drawing.colouring import FAINT, Amounts, Colouring, Colourings, Legend, Paint
from tfexplore.drawing.folding import Folding
from tfexplore.drawing.hierarchy import Box
from tfexplore.timing.linking import Link
from tfexplore.timing.measurements import Delegation
from tfexplore.utils.formatting import format_si, milliseconds

_DELEGATED, _FALLBACK = ("#009E73", "#0072B2"), "#D55E00"
_ByNode = Callable[[str | None], dict[str, float]]  # Takes a function's name, or None for the top level.


def overlays_of(link: Link) -> Colourings:
    def amounts(values_in: _ByNode, describe: Callable[[float], str], folding: Folding) -> Amounts:
        return Amounts(values_in(folding.graph.function_name), describe, folding.contents)

    measures: dict[str, tuple[_ByNode, Callable[[float], str]]] = {
        "time": (cache(partial(link.by_node, "time_ms")), milliseconds),
        "memory": (cache(partial(link.by_node, "memory_bytes")), partial(format_si, unit="B")),
        "critical path": (link.critical_times.__getitem__, milliseconds),
    }
    overlays: dict[str, Callable[[Folding], Colouring]] = {
        name: partial(amounts, values_in, describe)
        for name, (values_in, describe) in measures.items()
        if values_in(None)
    }
    if delegation := link.delegation:
        overlays["partition"] = lambda _: _Partitions(delegation, link)
    return overlays


class _Partitions:
    """A colour scheme that shows which delegate partition runs each node. Consecutive partitions alternate colours."""

    def __init__(self, delegation: Delegation, link: Link) -> None:
        self.numbers = {name: number for number, names in enumerate(delegation.partitions, start=1) for name in names}
        self.fallback, self.times = set(delegation.fallback), link.by_node()

    def paint(self, boxes: Sequence[Box]) -> tuple[dict[Box, Paint], Legend]:
        legend = [("odd partitions", _DELEGATED[1]), ("even partitions", _DELEGATED[0]), ("not delegated", _FALLBACK)]
        paints = {box: self._paint(box) for box in boxes}
        return paints, [entry for entry in legend if entry[1] in {paint.colour for paint in paints.values()}]

    def _paint(self, box: Box) -> Paint:
        if outside := self.fallback.intersection(box.members):
            count = f"{len(outside)} " if box.members[1:] else ""
            time = milliseconds(sum(self.times.get(name, 0) for name in outside))
            return Paint(_FALLBACK, f"{count}not delegated, {time}", 0.35)
        if numbers := sorted({self.numbers[name] for name in box.members if name in self.numbers}):
            remark = f"partitions {numbers[0]}–{numbers[-1]}" if numbers[1:] else f"partition {numbers[0]}"
            return Paint(_DELEGATED[numbers[0] % 2], remark)
        return FAINT
