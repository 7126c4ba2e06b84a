"""The types of the data that the stepper sends to static/stepper.js."""
# ruff: noqa: N815  # The keys are named for JavaScript.

from typing import TypedDict

from tfexplore.augment.model import Picks
from tfexplore.viewers.image_state import PictureView, RankedClasses


class ParameterView(TypedDict):
    name: str
    value: float
    low: float
    high: float
    isWhole: bool
    isPinned: bool


class StepView(PictureView):
    prediction: RankedClasses | None
    shares: list[tuple[str, str]]  # how a mixing step weights this image and its label
    id: str
    title: str
    node: str
    window: tuple[float, float, float, float] | None
    isCallback: bool
    legend: list[tuple[str, str]]  # the name and colour of each tint
    hasBoxes: bool
    tracksBoxes: bool
    dials: list[ParameterView]
    params: list[tuple[str, str]]


class CostView(TypedDict):
    time: str  # in a run that takes the step
    share: str  # of the pipeline's expected time


class RunView(TypedDict):
    seed: str  # This is text, because a JavaScript number would round it.
    picks: Picks
    forced: Picks
    isPinned: bool
    isWhole: bool
    isEdited: bool
    predicts: bool | None  # whether predictions are shown, or None if there is no model
    chance: str
    steps: list[StepView]
    notes: list[str]


class PathWord(TypedDict):
    text: str
    isSkipped: bool


class CardView(PictureView):
    picks: Picks
    words: list[PathWord]
    chance: str
    problem: str | None


class GalleryView(TypedDict):
    cards: list[CardView]
    count: str


class StopView(TypedDict):
    """A step in the branch diagram."""

    id: str
    title: str


class LaneView(TypedDict):
    label: str
    chip: str
    items: list["StopView | ForkView"]


class ForkView(TypedDict):
    id: str
    name: str
    question: str
    lanes: list[LaneView]


class SettingView(TypedDict):
    id: str
    step: str
    name: str
    value: float
    was: float


class SettingsView(TypedDict):
    rows: list[SettingView]
    pictures: list[PictureView]  # the original result and, after an edit, the new result
    effects: list[tuple[str, str, str, str]]  # the measure, before, after, and the interval of the change
    basis: str  # how many runs the rates come from
    inCode: list[str]
    configs: list[str]  # text to paste into a configuration file
