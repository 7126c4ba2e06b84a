"""What the graph viewer sends to static/graph.js."""

from typing import NotRequired, TypeAlias, TypedDict

from tfexplore.drawing.colouring import Legend

Facts: TypeAlias = list[tuple[str, str]]


class GraphPicture(TypedDict):
    svg: str
    focus: str | None  # the key of a box to bring into view


class ProbeMenu(TypedDict):
    names: list[str]
    chosen: str


class Controls(TypedDict):
    colours: list[str]
    colour: str
    legend: Legend
    roles: list[tuple[str, bool]]  # each with whether it is shown
    functions: list[str]
    function: str
    graph: str
    probe: ProbeMenu | None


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
    about: str  # of a probed tensor, as is `maps`
    maps: str | None


class Neighbours(TypedDict):
    shown: list[tuple[str, str, bool]]  # name, remark, whether it is in the file
    count: int


class Details(TypedDict):
    title: str
    facts: Facts
    notes: NotRequired[list[str]]
    isNode: NotRequired[bool]
    attrs: NotRequired[Facts]
    inputs: NotRequired[Neighbours]
    consumers: NotRequired[Neighbours]
    functions: NotRequired[list[str]]
    realValue: NotRequired[ValueView]
    value: NotRequired[ValueView]
    probed: NotRequired[ValueView]
