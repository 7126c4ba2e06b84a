"""The types of the data that static/photo.js and static/prediction-card.js draw."""

from typing import TypedDict


class BoxView(TypedDict):
    id: int
    box: list[float]
    label: str
    colour: str


class PictureView(TypedDict):
    src: str
    size: tuple[int, int]
    boxes: list[BoxView]
    about: str


class ScoreLine(TypedDict):
    name: str
    score: float
    colour: str | None
    isTrue: bool


class RankedClasses(TypedDict):
    lines: list[ScoreLine]
    truth: str
    isWrong: bool
