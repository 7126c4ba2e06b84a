"""What one run of a pipeline did."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tfexplore.augment.model import Picks
from tfexplore.augment.pixel_encoding import PixelEncoding
from tfexplore.augment.step_kinds import StepKind
from tfexplore.errors import TfExploreError
from tfexplore.graph.tensors import Array
from tfexplore.samples.sample import Sample
from tfexplore.utils.formatting import counted, shape_text


class Request(NamedTuple):
    """What to run, checked and ready for the worker."""

    seed: int
    force: Mapping[str, object]
    draws: dict[str, Array]
    with_steps: bool = False
    partners: Sequence[Sample] = ()  # loaded
    shows_misaligned: bool = False  # whether to give boxes that fit no format, as read in the nearest


class Dependence(NamedTuple):
    """How an amount depends on one draw."""

    draw: Array  # as it was
    slope: Array  # its change for a change of 1 in the amount


@dataclass(frozen=True)
class Dial:
    """An amount that was drawn from a range.

    Attributes:
        name: What it sets, such as "angle (°)".
        value: What was drawn, between `low` and `high`.
        is_whole: Whether it is a whole number.
    """

    name: str
    value: float
    low: float
    high: float
    is_whole: bool
    draws: dict[str, Dependence] = field(repr=False)

    def pinned(self, value: float) -> dict[str, Array]:
        """The draws that give another amount, to pass as `draws=`.

        Args:
            value: The amount wanted. It is held within the range.
        """
        change = min(max(value, self.low), self.high) - self.value
        pinned = {}
        for key, (draw, slope) in self.draws.items():
            moved = draw + slope * change
            pinned[key] = np.asarray(moved if draw.dtype.kind == "f" else np.rint(moved), draw.dtype)
        return pinned


@dataclass(eq=False, repr=False)
class Step:
    """The image after one step, with what travels with it.

    Attributes:
        title: What the step does, in words.
        node: The node that gives its image, in the library function `function` if that is set.
        image: The values as the graph holds them.
        boxes: Rows of (ymin, xmin, ymax, xmax) in 0..1.
        params: The amounts that were drawn, by name.
        labels: One for each box.
        masks: A stack of count × height × width.
        kept: For each box, its row among the sample's boxes.
        window: Of a crop: what it kept, as a box on the step before.
        dials: The amounts that were drawn, with their ranges.
        id: Names the step, whatever its title and settings.
    """

    title: str
    node: str
    image: Array
    boxes: Array | None = None
    params: dict[str, Any] = field(default_factory=dict)
    labels: Array | None = None
    masks: Array | None = None
    kept: Array | None = None
    window: tuple[float, float, float, float] | None = None
    dials: list[Dial] = field(default_factory=list)
    function: str | None = None
    kind: StepKind = StepKind.UNKNOWN
    encoding: PixelEncoding = field(default_factory=PixelEncoding)
    id: str = ""

    def __repr__(self) -> str:
        return f"<Step {self.title!r}: {_describe(self.image, self.boxes)}>"

    @property
    def picture(self) -> Array:
        """The image as uint8 RGB in its true colours, with any normalisation undone."""
        return self.encoding.picture(self.image)

    @property
    def size(self) -> tuple[int, ...]:
        """The height and width of the image."""
        return self.encoding.planes(self.image).shape[:2]


@dataclass(eq=False, repr=False)
class Trace:
    """One run of a pipeline.

    Attributes:
        image: The result, with its `boxes`, `labels` and `masks` as a Step has them.
        seed: What the draws followed from.
        choices: The option taken at each decision. Give it back as `force=` to take the same path.
        draws: Every random value. Give it back as `draws=` to repeat the run.
        notes: What was done to fit the sample to the graph, and other caveats.
    """

    image: Array
    boxes: Array | None
    labels: Array | None
    masks: Array | None
    seed: int
    choices: dict[str, str]
    draws: dict[str, Array]
    notes: list[str]
    fetch_steps: Callable[[], list[Step]] = list
    picks: Picks = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"<Trace: {_describe(self.image, self.boxes)}>"

    @cached_property
    def steps(self) -> list[Step]:
        """Each step taken. They are replayed when first asked for, which costs more than the run did."""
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
    text = f"{shape_text(image.shape)} {image.dtype}"
    return text if boxes is None else f"{text}, {counted(len(boxes), 'box', 'boxes')}"
