"""One number that a user may change, and the places in the graph that hold it."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

from tfexplore.augment.model import PlannedStep
from tfexplore.graph.tensors import Array
from tfexplore.program.program import Op


class Slot(NamedTuple):
    """A constant input of an op, or one of the op's attributes."""

    op: Op
    key: int | str
    stored: Array  # the whole constant
    element: int = 0


@dataclass(frozen=True, eq=False)
class Setting:
    id: str
    owner: str  # the id of its step or decision
    step: PlannedStep | None  # the step that it affects; for a decision, the first step inside it
    title: str
    name: str
    value: float
    slots: tuple[Slot, ...]
    in_code: str  # what the stored number is called in the user's code
    bounds: tuple[float, float] = (-math.inf, math.inf)
    slope: float = 1  # the stored number's change per unit of value; a probability may be stored as 1 - p
    below: str | None = None  # the id of the setting that this one may not exceed
    limits_strength: bool = False  # whether it decides how strong the step can be, or how often it is applied

    @property
    def argument(self) -> str:
        """The last part of the id, such as "probability" or "area_range[0]"."""
        return self.id.rpartition(":")[2]

    @property
    def is_whole(self) -> bool:
        return self.slots[0].stored.dtype.kind in "iu"

    def stored_for(self, value: float) -> float:
        slot = self.slots[0]
        return plain(slot.stored.flat[slot.element]) + self.slope * (value - self.value)


def plain(number: Any) -> float:
    """Return the shortest decimal for a number, such as 0.1 for the float32 value 0.10000000149."""
    return float(str(number))
