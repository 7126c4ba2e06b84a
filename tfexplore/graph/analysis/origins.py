"""Tracing of a value back through reads and calls, to the node that stores or computes it."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from tfexplore.graph import op_types
from tfexplore.graph.op_types import OpSet
from tfexplore.graph.structure import Structure
from tfexplore.graph.tensors import Tensor
from tfexplore.graph.wiring import reach

_PASS_THROUGH_OPS = op_types.IDENTITIES | op_types.SWITCHES | op_types.RESHAPES | OpSet("ReadVariableOp|Cast|Enter")


class Place(NamedTuple):
    """A tensor, together with the function that contains it."""

    function: str | None  # None for the top-level graph.
    tensor: Tensor


class Origins:
    """A lookup of where the values in a graph and its functions come from."""

    def __init__(self, graph: Structure) -> None:
        self.parts: dict[str | None, Structure] = {None: graph} | {part.name: part for part in graph.parts[1:]}
        self._passed: dict[Place, list[Place]] = defaultdict(list)
        for key, part in self.parts.items():
            for call in (part[name] for name in part.of_any(op_types.CALLS)):
                for callee in filter(self.parts.__contains__, call.calls):
                    for argument, source in zip(self.parts[callee].arguments, call.sources, strict=False):
                        self._passed[Place(callee, Tensor(argument))].append(Place(key, source))

    def of(self, places: Iterable[Place]) -> list[Place]:
        """Return the origins of the tensors. A tensor in a function has several if the function has several callers."""
        return sorted((place for place in reach(places, self._sources) if not self._sources(place)), key=str)

    def top_level_nodes(self, places: Iterable[Place]) -> list[str]:
        """Return the names of the nodes in the top-level graph that the tensors come from."""
        return [tensor.node for function, tensor in self.of(places) if function is None]

    def _sources(self, place: Place) -> list[Place]:
        part, name = self.parts[place.function], place.tensor.node
        if name in part.by_name and part.columns.op_of(name) in _PASS_THROUGH_OPS:
            return [Place(place.function, source) for source in part[name].sources[:1]]
        return self._passed.get(place, [])
