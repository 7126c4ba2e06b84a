"""One HTML file that needs no kernel and no network."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeGuard

import pandas as pd
from markupsafe import Markup
from plotly.offline import get_plotlyjs

from tfexplore.augment.loading import find_pipelines
from tfexplore.augment.pipeline import Pipeline
from tfexplore.errors import TfExploreError
from tfexplore.files import PathLike, read_start, write_atomically
from tfexplore.graph.graph import Graph
from tfexplore.loading import LoadedSources
from tfexplore.samples.readers import load_samples
from tfexplore.samples.sequence import Samples, loaded_partners
from tfexplore.timing.comparison import Comparison
from tfexplore.timing.profile import Profile
from tfexplore.timing.runs import Profiles
from tfexplore.viewers.augment import pictures
from tfexplore.viewers.augment.checks import CheckTable
from tfexplore.viewers.augment.gallery import Card, gallery
from tfexplore.viewers.augment.reducing import viewable
from tfexplore.viewers.augment.views import finding_views_of
from tfexplore.viewers.base import Viewer
from tfexplore.viewers.opening import has_own_viewer, view
from tfexplore.viewers.previews import render
from tfexplore.viewers.workbench import Workbench


class Section(NamedTuple):
    title: str
    html: Markup
    charts: list[tuple[str, str]]  # each a title and Plotly's JSON
    facts: list[tuple[str, str]]


def report(*things: object, path: PathLike = "report.html", samples: object = None) -> Path:
    """Write one HTML file that works offline, and give its path.

    Args:
        *things: Graphs, pipelines or profiles, or their files; the table of `check`; or any result that has a viewer.
        path: Where to write. A file of another kind is never overwritten.
        samples: Images for the gallery of augmentation paths; by default the bundled photographs.
    """
    _check_target(Path(path).expanduser())
    samples = None if samples is None else load_samples(samples)
    found = LoadedSources(thing for thing in things if not has_own_viewer(thing) and not _is_check(thing))
    pipelines = found.pipelines or [each for graph in found.graphs for each in find_pipelines(graph)[:1]]
    results = [thing for thing in things if has_own_viewer(thing)]
    if len(found.profiles) == 2:
        results.append(Comparison(found.profiles[0], found.profiles[1]))
    sections = [
        *([_result(Profiles(found.profiles))] if len(found.profiles) > 2 else []),
        *(_graph(graph, found.profiles) for graph in found.graphs),
        *(_pipeline(pipeline, found.samples(samples)) for pipeline in pipelines),
        *map(_profile, found.profiles),
        *map(_result, results),
        *(_section("Checks", CheckTable(thing)._repr_html_()) for thing in things if _is_check(thing)),
    ]
    if not sections:
        raise TfExploreError("There is nothing to report. Give a graph, a pipeline or a benchmark log.")
    has_charts = any(section.charts for section in sections)
    plotly = Markup(re.sub(r"</(script)", r"<\\/\1", get_plotlyjs())) if has_charts else ""
    return write_atomically(path, render("report", sections=sections, plotly=plotly))


def _is_check(thing: object) -> TypeGuard[pd.DataFrame]:
    return isinstance(thing, pd.DataFrame) and {"rule", "node", "message", "remedy"} <= {*thing.columns}


def _check_target(target: Path) -> None:
    """`report -o *.log` takes the first log for the place to write."""
    start = read_start(target).lstrip().lower() if target.is_file() else b""
    if start and target.suffix.lower() not in (".html", ".htm") and not start.startswith(b"<!doctype html"):
        raise TfExploreError(
            f"{target} exists and is no report, so it is left as it is. Write to a name ending in .html."
        )


def _section(title: str, html: str, charts: Any = (), facts: Any = ()) -> Section:
    # `html` comes from our own templates, which have escaped it.
    return Section(title, Markup(html), list(charts), list(facts))


def _graph(graph: Graph, profiles: list[Profile]) -> Section:
    facts = list(graph.summary().lines().items())
    viewer = view(graph, profiles[0]) if profiles else view(graph)
    if isinstance(viewer, Workbench):
        facts.append(("Timings", viewer.links[0].note))
        viewer = viewer["Graph"]
    return _section("Graph", viewer.preview(), facts=facts)


def _pipeline(pipeline: Pipeline, samples: Samples) -> Section:
    partners = loaded_partners(samples.partners_of(0), viewable) if pipeline.plan.mixes_images else []
    sample = viewable(samples[0])
    cards = gallery(pipeline, sample, seed=0, partners=partners)
    frames = [(pictures.with_boxes_drawn(card.step, 180), _caption(card), card.chance) for card in cards]
    part = (
        [f"These are the {len(frames)} likeliest of {pipeline.path_count:,} paths."]
        if len(frames) < pipeline.path_count
        else []
    )
    return _section(
        "Augmentation",
        render(
            "pictures",
            title=pipeline.description,
            frames=frames,
            notes=[*part, *pipeline.notes, *samples.remarks, *sample.notes],
            findings=finding_views_of(pipeline),
        ),
    )


def _caption(card: Card) -> str:
    caption = "; ".join(f"not: {word['text']}" if word["isSkipped"] else word["text"] for word in card.words)
    return f"{caption} (stops early)" if card.problem else caption


def _profile(profile: Profile) -> Section:
    return _result(profile, f"Timings: {profile.name}")


def _result(result: object, title: str = "") -> Section:
    viewer = view(result)
    return _section(title or viewer.heading, viewer.preview(), _charts(viewer))


def _charts(viewer: Viewer) -> Iterator[tuple[str, str]]:
    for title, draw in viewer.figures().items():
        with suppress(TfExploreError):  # a log without start times has no timeline, and so on
            yield title, draw().to_json()
