"""What one run of a pipeline did."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tfexplore.augment.pixel_encoding import Colours
from tfexplore.errors import TfExploreError
from tfexplore.graph.tensors import Array
from tfexplore.wording import counted, shape_text


class Request(NamedTuple):
    """What to run, checked and ready for the worker."""

    seed: int
    force: dict[str, object]
    draws: dict[str, Array]
    with_steps: bool = False


@dataclass(frozen=True)
class Dial:
    """An amount that was drawn from a range."""

    name: str
    value: float
    low: float
    high: float
    is_whole: bool
    # For each draw behind it: the draw as it was, and its change for a change of 1 in the amount.
    levers: dict[str, tuple[Array, Array]] = field(repr=False)

    def pinned(self, value: float) -> dict[str, Array]:
        """The draws that give this amount instead, to pass as `draws=`."""
        change = min(max(value, self.low), self.high) - self.value
        moved = {key: (draw + slope * change, draw.dtype) for key, (draw, slope) in self.levers.items()}
        return {key: np.asarray(v if dtype.kind == "f" else np.rint(v), dtype) for key, (v, dtype) in moved.items()}


@dataclass(eq=False, repr=False)
class Step:
    """The image after one step, with what travels with it."""

    title: str
    node: str
    image: Array
    boxes: Array | None = None
    params: dict[str, Any] = field(default_factory=dict)
    labels: Array | None = None
    masks: Array | None = None
    kept: Array | None = None  # for each box, its row among the sample's boxes
    window: tuple[float, float, float, float] | None = None  # of a crop, as a box on the step before
    dials: list[Dial] = field(default_factory=list)
    function: str | None = None
    kind: str = ""
    colours: Colours = field(default_factory=Colours)

    def __repr__(self) -> str:
        return f"<Step {self.title!r}: {_describe(self.image, self.boxes)}>"

    @property
    def picture(self) -> Array:
        """The image as uint8 RGB in its true colours, with any normalisation undone."""
        return self.colours.picture(self.image)


@dataclass(eq=False, repr=False)
class Trace:
    """One run. Give `choices` back as `force=`, or `draws` as `draws=`, to repeat it."""

    image: Array
    boxes: Array | None
    labels: Array | None
    masks: Array | None
    seed: int
    choices: dict[str, str]
    draws: dict[str, Array]
    notes: list[str]
    fetch_steps: Callable[[], list[Step]] = list

    def __repr__(self) -> str:
        return f"<Trace: {_describe(self.image, self.boxes)}>"

    @cached_property
    def steps(self) -> list[Step]:
        """Replayed when first asked for, since moving every step's image costs more than the run does."""
        return self.fetch_steps()


class StoppedError(TfExploreError):
    """A run that an op stopped. `trace` holds the steps up to `node`."""

    def __init__(self, node: str, reason: str, trace: Trace) -> None:
        super().__init__(node, reason, trace)  # all of them, so that it pickles
        self.node, self.reason, self.trace = node, reason, trace

    def __str__(self) -> str:
        return (
            f"The run stops at node {self.node!r}: {self.reason}. The steps before it did run; try another "
            "path or image, or end the pipeline earlier with output=."
        )


def _describe(image: Array, boxes: Array | None) -> str:
    return f"{shape_text(image.shape)} {image.dtype}" + (
        "" if boxes is None else f", {counted(len(boxes), 'box', 'boxes')}"
    )
