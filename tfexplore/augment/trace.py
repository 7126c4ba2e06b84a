"""The result of one run of a pipeline, and its steps."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tfexplore.augment.model import Picks
from tfexplore.augment.pixel_encoding import PixelEncoding
from tfexplore.augment.step_kinds import StepKind
from tfexplore.errors import Argument, TfExploreError
from tfexplore.graph.tensors import Array
from tfexplore.samples.sample import Sample
from tfexplore.utils.displaying import Displayable
from tfexplore.utils.formatting import format_count, shape_text


class Request(NamedTuple):
    """The validated arguments of a run, ready to be sent to the worker."""

    seed: int
    force: Mapping[str, object]
    draws: dict[str, Array]
    with_steps: bool = False
    partners: Sequence[Sample] = ()  # already loaded
    shows_misaligned: bool = False  # If so, boxes that match no format are returned in the closest format.
    pins: Mapping[str, float] = {}  # values for parameters, by the key of their Dial
    max_pixels: int | None = None  # Larger images in the result are subsampled, for display.


class ImageFacts(NamedTuple):
    """The shape, type and range of values of an image."""

    shape: tuple[int, ...]
    dtype: str
    extremes: tuple[float, float] | None  # None if the image is empty

    @classmethod
    def of(cls, image: Array) -> "ImageFacts":
        return cls(image.shape, str(image.dtype), (float(image.min()), float(image.max())) if image.size else None)


class Dependence(NamedTuple):
    """How a parameter depends on one random value."""

    draw: Array  # the value in the run
    slope: Array  # the change in that value that increases the parameter by 1
    bounds: tuple[Array | float, Array | float] = (-np.inf, np.inf)  # the values that the random op can return


@dataclass(frozen=True)
class Dial:
    """A parameter of a step that was chosen at random from a range.

    Attributes:
        name: The name of the parameter, such as "angle (°)".
        value: The value in this run, between `low` and `high`.
        is_whole: Whether the parameter is an integer.
    """

    name: str
    value: float
    low: float
    high: float
    is_whole: bool
    draws: dict[str, Dependence] = field(repr=False)

    @property
    def key(self) -> str:
        """An identifier that is the same in every run."""
        return f"{next(iter(self.draws))} {self.name}"

    def pinned(self, value: float) -> dict[str, Array]:
        """Return the random values that set the parameter to another value. Pass them as `draws=`.

        Args:
            value: The value that the parameter should have. It is clipped to the range.
        """
        change = min(max(value, self.low), self.high) - self.value
        pinned = {}
        for key, (draw, slope, bounds) in self.draws.items():
            moved = np.where(slope, np.clip(draw + slope * change, *bounds), draw)
            pinned[key] = np.asarray(moved if draw.dtype.kind == "f" else np.rint(moved), draw.dtype)
        return pinned


@dataclass(eq=False, repr=False)
class Step:
    """The image and its annotations after one step.

    Attributes:
        title: What the step does, in words.
        node: The node that outputs the image. If `function` is set, the node is in that library function.
        image: The pixel values, exactly as the graph computed them.
        boxes: Rows of (ymin, xmin, ymax, xmax) in 0..1.
        params: The values of the step's random parameters, by name.
        labels: One label per box.
        masks: A stack of count × height × width.
        kept: For each box, its row among the sample's boxes.
        window: For a crop, the region that it kept, as a box on the previous step's image.
        dials: The step's random parameters, with their ranges.
        id: An identifier that does not change with the step's title or settings.
        keypoints: Rows of (y, x) in 0..1. A point that is not labelled or not visible is (NaN, NaN).
        shares: For a step that mixes labels, the share of this image in the result and the weight of its label.
        full_size: The facts about the real image, if a viewer keeps only a subsampled copy in `image`.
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
    keypoints: Array | None = None
    shares: tuple[float, float] | None = None
    full_size: ImageFacts | None = None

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
class Trace(Displayable):
    """One run of a pipeline.

    Attributes:
        image: The resulting image. `boxes`, `labels`, `masks` and `keypoints` have the same form as in a Step.
        seed: The seed from which the random values were generated.
        choices: The option taken at each decision. Pass it as `force=` to take the same path.
        draws: Every random value. Pass it as `draws=` to repeat the run.
        notes: How the sample was adapted to the graph, and other caveats.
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
    keypoints: Array | None = None

    def __repr__(self) -> str:
        return f"<Trace: {_describe(self.image, self.boxes)}>"

    @cached_property
    def steps(self) -> list[Step]:
        """The steps that the run took. They are replayed on first access, which takes longer than the run itself."""
        return self.fetch_steps()


class StoppedError(TfExploreError):
    """Raised when an op fails during a run. `trace` holds the steps before `node`."""

    def __init__(self, node: str, reason: str, trace: Trace) -> None:
        super().__init__(node, reason, trace)  # Pickling needs all the arguments here.
        self.node, self.reason, self.trace = node, reason, trace

    def format(self, format_argument: Callable[[Argument], str]) -> str:
        return (
            f"The run stops at node {self.node!r}: {self.reason}. The steps before that node succeeded. Try another "
            f"path or image, or end the pipeline earlier with {format_argument(Argument('output'))}."
        )


def _describe(image: Array, boxes: Array | None) -> str:
    text = f"{shape_text(image.shape)} {image.dtype}"
    return text if boxes is None else f"{text}, {format_count(len(boxes), 'box', 'boxes')}"
