"""Follows a value back through reads and calls, to the node that holds or makes it."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from tfexplore.graph import op_types
from tfexplore.graph.op_types import OpSet
from tfexplore.graph.structure import Structure
from tfexplore.graph.tensors import Tensor
from tfexplore.graph.wiring import reach

_PASSING = op_types.IDENTITIES | op_types.SWITCHES | op_types.RESHAPES | OpSet("ReadVariableOp|Cast|Enter")


class Place(NamedTuple):
    function: str | None  # None for the graph itself
    tensor: Tensor


class Origins:
    def __init__(self, graph: Structure) -> None:
        self.parts: dict[str | None, Structure] = {None: graph} | {part.name: part for part in graph.parts[1:]}
        self._passed: dict[Place, list[Place]] = defaultdict(list)
        for key, part in self.parts.items():
            for call in (part[name] for name in part.of_any(op_types.CALLS)):
                for callee in filter(self.parts.__contains__, call.calls):
                    for argument, source in zip(self.parts[callee].arguments, call.sources, strict=False):
                        self._passed[Place(callee, Tensor(argument))].append(Place(key, source))

    def of(self, places: Iterable[Place]) -> list[Place]:
        """Several, if a function is called from several places."""
        return sorted((place for place in reach(places, self._behind) if not self._behind(place)), key=str)

    def at_top(self, places: Iterable[Place]) -> list[str]:
        """The names of those that lie in the graph itself."""
        return [tensor.node for function, tensor in self.of(places) if function is None]

    def _behind(self, place: Place) -> list[Place]:
        part, name = self.parts[place.function], place.tensor.node
        if name in part.by_name and part.columns.op_of(name) in _PASSING:
            return [Place(place.function, source) for source in part[name].sources[:1]]
        return self._passed.get(place, [])
