"""The state that the graph viewer sends to static/graph.js."""

from typing import NotRequired, TypeAlias, TypedDict

from tfexplore.drawing.colouring import Legend
from tfexplore.viewers.prediction_cards import PredictionCard
from tfexplore.viewers.sample_menu import SampleMenu

Facts: TypeAlias = list[tuple[str, str]]


class GraphPicture(TypedDict):
    svg: str
    focus: str | None  # The key of the box to bring into view.


class InputRow(TypedDict):
    name: str
    about: str
    takesSize: bool
    takesValue: bool


class InputForm(TypedDict):
    inputs: list[InputRow]
    canInfer: bool


class PreprocessingMenu(TypedDict):
    choices: list[tuple[str, str]]
    chosen: str


class ProbePrediction(TypedDict):
    card: PredictionCard
    warnings: list[str]
    notes: list[str]


class Controls(TypedDict):
    colours: list[str]
    colour: str
    legend: Legend
    roles: list[tuple[str, bool]]  # Each role, and whether it is shown.
    functions: list[tuple[str, str]]  # The name and title of each.
    function: str
    graph: str
    probe: SampleMenu | None
    preprocessing: PreprocessingMenu | None


class Marks(TypedDict):
    picked: str | None
    lit: list[str] | None
    tracing: str | None
    crumbs: list[tuple[str, str]]  # The key and label of each box in the breadcrumbs.


class Hits(TypedDict):
    rows: list[list[str]]  # Each row has a name, an op and a function.
    count: int
    page: int
    size: int


class ValueView(TypedDict, total=False):
    text: str
    warning: str
    figures: dict[str, str]
    histogram: list[int]
    about: str  # This field and the next two are used only for a probed tensor.
    caveats: list[str]
    maps: str | None


class Neighbours(TypedDict):
    shown: list[tuple[str, str, bool]]  # Each node's name, a remark, and whether the node is in the file.
    count: int


class Details(TypedDict):
    title: str
    facts: Facts
    notes: NotRequired[list[str]]
    changes: NotRequired[Facts]  # The first few changes, in a diff.
    changeCount: NotRequired[int]
    isNode: NotRequired[bool]
    attrs: NotRequired[Facts]
    weights: NotRequired[list[tuple[str, str]]]  # The title and shape of each.
    inputs: NotRequired[Neighbours]
    consumers: NotRequired[Neighbours]
    functions: NotRequired[list[str]]
    realValue: NotRequired[ValueView]
    valueBefore: NotRequired[ValueView]  # In a diff, `value` is that in the second graph.
    value: NotRequired[ValueView]
    probed: NotRequired[ValueView]
