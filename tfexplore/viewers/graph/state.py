"""What the graph viewer sends to static/graph.js."""

from typing import NotRequired, TypeAlias, TypedDict

from tfexplore.drawing.colouring import Legend
from tfexplore.viewers.sample_menu import SampleMenu

Facts: TypeAlias = list[tuple[str, str]]


class GraphPicture(TypedDict):
    svg: str
    focus: str | None  # the key of a box to bring into view


class InputRow(TypedDict):
    name: str
    about: str
    takesSize: bool
    takesValue: bool


class Controls(TypedDict):
    colours: list[str]
    colour: str
    legend: Legend
    roles: list[tuple[str, bool]]  # each with whether it is shown
    functions: list[str]
    function: str
    graph: str
    probe: SampleMenu | None
    inputs: list[InputRow]
    canInfer: bool


class Marks(TypedDict):
    picked: str | None
    lit: list[str] | None
    tracing: str | None
    crumbs: list[tuple[str, str]]  # keys and labels


class Hits(TypedDict):
    rows: list[list[str]]  # name, op, function
    count: int
    page: int
    size: int


class ValueView(TypedDict, total=False):
    text: str
    warning: str
    figures: dict[str, str]
    histogram: list[int]
    about: str  # of a probed tensor, as are the next two
    caveats: list[str]
    maps: str | None


class Neighbours(TypedDict):
    shown: list[tuple[str, str, bool]]  # name, remark, whether it is in the file
    count: int


class Details(TypedDict):
    title: str
    facts: Facts
    notes: NotRequired[list[str]]
    changes: NotRequired[Facts]  # in a diff, the first few
    changeCount: NotRequired[int]
    isNode: NotRequired[bool]
    attrs: NotRequired[Facts]
    inputs: NotRequired[Neighbours]
    consumers: NotRequired[Neighbours]
    functions: NotRequired[list[str]]
    realValue: NotRequired[ValueView]
    value: NotRequired[ValueView]
    probed: NotRequired[ValueView]
