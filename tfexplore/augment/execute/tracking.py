"""Where a run's boxes and masks are to be read, as the marker trial found."""

from dataclasses import dataclass, field
from typing import NamedTuple

from tfexplore.graph.tensors import Tensor
from tfexplore.samples.box_formats import USUAL, BoxFormat

RESULT = ""  # in place of a step's id


class BoxSource(NamedTuple):
    candidates: tuple[Tensor, ...]  # the first that is live counts
    box_format: BoxFormat
    fits: bool


@dataclass
class Tracking:
    """A step that is not listed leaves the boxes or masks as they were."""

    box_format: BoxFormat = USUAL  # at the entry
    boxes: dict[str, BoxSource] = field(default_factory=dict)
    masks: dict[str, tuple[Tensor, ...]] = field(default_factory=dict)
    box_notes: list[str] = field(default_factory=list)
