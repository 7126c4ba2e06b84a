"""The data that an audit with a model exchanges with its tasks. `prediction/augmented/` runs the model."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

from tfexplore.augment.trace import Step
from tfexplore.graph.graph import Graph

AREA = "area kept"

# Returns the model's accuracy on each step's image, from 0 to 1, or None if the step has no usable annotation.
Scorer: TypeAlias = Callable[[Sequence[Step]], list[float | None]]


class AuditModel(NamedTuple):
    graph: Graph
    metric: str  # such as "top-1 accuracy"
    baseline: dict[int, float]  # the accuracy on each sample without augmentation, by the sample's index
    notes: list[str]
    pickled_scorer: bytes


class StepScore(NamedTuple):
    """The model's accuracy just before and just after one random step, in one run."""

    step: str  # its id
    before: float
    after: float
    quantity: str | None  # what the step's strength is measured in: AREA, or the name of a parameter
    strength: float | None
