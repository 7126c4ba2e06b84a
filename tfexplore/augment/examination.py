"""What running a pipeline on test pictures showed. The worker makes this, and the checks read it."""

from dataclasses import dataclass, field
from typing import NamedTuple

from tfexplore.augment.model import Picks
from tfexplore.samples.sample import Sample


class Proof(NamedTuple):
    """A run that shows something."""

    sample: Sample | None  # None if any will do
    seed: int
    picks: Picks


class Fault(NamedTuple):
    """What the steps of one run show to be wrong."""

    rule: str
    node: str
    message: str
    remedy: str


class Drift(NamedTuple):
    """Boxes or a mask that parted from a marker in the image."""

    node: str
    title: str  # of the step where they part; "" if that is after the last
    strays: int
    runs: int
    proof: Proof
    formats: tuple[str, str] | None = None  # of the data's boxes and of the graph's, if that is the cause


class NewValues(NamedTuple):
    """A mask of one class on a background that came out with more values."""

    node: str
    values: int
    proof: Proof


class Gap(NamedTuple):
    """Something that could not be tried."""

    node: str | None
    reason: str
    remedy: str


@dataclass
class Examination:
    runs: int = 0
    faults: dict[Fault, list[Proof]] = field(default_factory=dict)
    box_drift: Drift | None = None
    mask_drift: Drift | None = None
    new_mask_values: NewValues | None = None
    varying: set[str] = field(default_factory=set)  # the ids of steps that made different things of one image
    spans: dict[str, tuple[float, float]] = field(default_factory=dict)  # black to white, before and after each step
    gaps: list[Gap] = field(default_factory=list)
