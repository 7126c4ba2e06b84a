"""Decides which files belong together, when the user passes several graphs and profiles at once."""

import math
from collections.abc import Sequence
from pathlib import PurePath
from typing import NamedTuple

from tfexplore.graph.graph import Graph
from tfexplore.graph.op_types import Category
from tfexplore.timing.linking import Link
from tfexplore.timing.profile import Profile
from tfexplore.utils.formatting import format_list

# A run of a graph has a row for nearly every node of these kinds.
_TIMED_CATEGORIES = (
    Category.CONVOLUTION, Category.MATRIX_PRODUCT, Category.NORMALISATION, Category.ACTIVATION, Category.POOLING,
    Category.ARITHMETIC,
)  # fmt: skip


class Pairing(NamedTuple):
    """A profile, and its link to the graph that it matches best."""

    profile: Profile
    link: Link | None  # None if several graphs match equally well
    note: str

    @property
    def graph(self) -> Graph | None:
        """The graph that the profile measured, if that is known."""
        return self.link.graph if self.link and self.link.is_same_model else None


def paired(profile: Profile, graphs: Sequence[Graph]) -> Pairing:
    """Link a profile to the graph that it matches best, or to none if that is ambiguous."""
    links = [Link(graph, profile) for graph in graphs]
    scores = [_score(link) for link in links] if links[1:] else [()]
    best = [link for link, score in zip(links, scores, strict=True) if score == max(scores)]
    if best[0].is_same_model and any(link.graph is not best[0].graph for link in best):
        names = format_list([link.graph.name for link in best], 4)
        note = f"{profile.name} matches {names} equally well, so it is not shown on a graph. Open it with only its own."
        return Pairing(profile, None, note)
    return Pairing(profile, best[0], best[0].note)


def _score(link: Link) -> tuple[float, ...]:
    """Rank by the share of the time that matches, then by the file's name, and then by the nodes that have no row."""
    profile, stem = link.profile, PurePath(link.graph.name).stem
    is_named = stem == PurePath(str(profile.settings.get("graph", profile.name))).stem
    timed = link.by_node(function=link.main_part.function_name).keys() | profile.fused.keys()
    untimed = set(link.main_part.of_category(*_TIMED_CATEGORIES)) - timed if profile.complete else ()
    return round(link.joined, 2), is_named, -len(untimed)


def is_same_capture(first: Profile, second: Profile) -> bool:
    """Return whether two files in different formats hold the same measurements."""
    if not (first.path and second.path and first.op_time_ms and second.op_time_ms):
        return False
    have_same_times = len(first.ops) == len(second.ops) and math.isclose(first.op_time_ms, second.op_time_ms)
    return first.path.suffix != second.path.suffix and have_same_times
