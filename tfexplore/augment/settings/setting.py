"""One number that a user may change, and the places in the graph that hold it."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

from tfexplore.augment.model import PlannedStep
from tfexplore.graph.tensors import Array
from tfexplore.program.program import Op


class Slot(NamedTuple):
    """An input of an op that is fed a constant, or one of its attributes."""

    op: Op
    key: int | str
    stored: Array  # all that it holds
    element: int = 0


@dataclass(frozen=True, eq=False)
class Setting:
    id: str
    owner: str  # the id of its step or decision
    step: PlannedStep | None  # the one that it bears on; for a decision, the first within it
    title: str
    name: str
    value: float
    slots: tuple[Slot, ...]
    in_code: str  # what the stored number is called where the graph was written
    bounds: tuple[float, float] = (-math.inf, math.inf)
    slope: float = 1  # of the stored number against the value; a probability may be stored as 1 - p
    below: str | None = None  # the id of the setting that this one may not exceed

    @property
    def is_whole(self) -> bool:
        return self.slots[0].stored.dtype.kind in "iu"

    def stored_for(self, value: float) -> float:
        slot = self.slots[0]
        return plain(slot.stored.flat[slot.element]) + self.slope * (value - self.value)


def plain(number: Any) -> float:
    """0.1 for a float32's 0.10000000149."""
    return float(str(number))
