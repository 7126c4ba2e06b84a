"""Divides nodes into boxes by their names' scopes."""

from collections import Counter, defaultdict

import numpy as np

from tfexplore.drawing.convex import convex_groups
from tfexplore.drawing.flow import Flow
from tfexplore.drawing.hierarchy import Box, Grouping


def name_groups(box: Box, flow: Flow) -> list[list[str]]:
    """The members by the next part of their names. A scope that something else runs in the middle of is cut there."""
    names, start = flow.in_order(box.members), len(box.scope)
    codes: dict[str | None, int] = {}
    wanted = [codes.setdefault(n[start:].partition("/")[0] if len(n) >= start else None, len(codes)) for n in names]
    groups = defaultdict(list)
    for name, group in zip(names, convex_groups(np.array(wanted), *flow.among(names)).tolist(), strict=True):
        groups[group].append(name)
    return list(groups.values())


def named_boxes(groups: list[list[str]], scope: str) -> list[Box]:
    boxes = [_named_box(names, len(scope)) for names in groups]
    number_pieces(boxes)
    return boxes


def number_pieces(boxes: list[Box]) -> None:
    totals, seen = Counter(box.label for box in boxes if not box.is_node), Counter[str]()
    for box in (box for box in boxes if totals[box.label] > 1 and not box.is_node):
        seen[box.label] += 1
        box.label += f" ({seen[box.label]} of {totals[box.label]})"


def _named_box(names: list[str], start: int) -> Box:
    if len(names) == 1:
        return Box(Grouping.NODE, names[0][start:] or names[0].rpartition("/")[2], names, names[0])
    shared = _shared_scope(names)  # a scope that holds only one other is skipped
    return Box(Grouping.SCOPE, shared[start:], names, shared, scope=f"{shared}/")


def _shared_scope(names: list[str]) -> str:
    paths = [name.replace("/", "\0") for name in names]  # so that a scope sorts just before what is in it
    first, last = (names[paths.index(end)].split("/") for end in (min(paths), max(paths)))
    length = next(
        (index for index, pair in enumerate(zip(first, last, strict=False)) if pair[0] != pair[1]), len(first)
    )
    return "/".join(first[:length])
