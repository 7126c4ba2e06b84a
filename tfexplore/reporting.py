"""Writes a report as one HTML file, which needs neither a kernel nor a network."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TypeGuard

import pandas as pd
from plotly.offline import get_plotlyjs

from tfexplore.augment.loading import find_pipelines
from tfexplore.augment.pipeline import Pipeline
from tfexplore.errors import TfExploreError
from tfexplore.files import PathLike, read_start, write_atomically
from tfexplore.graph.graph import Graph
from tfexplore.loading import LoadedSources
from tfexplore.samples.readers import load_samples
from tfexplore.samples.sequence import Samples, load_partners
from tfexplore.timing.comparison import Comparison
from tfexplore.timing.profile import Profile
from tfexplore.timing.runs import Profiles
from tfexplore.viewers.augment import pictures
from tfexplore.viewers.augment.checks import CheckTable
from tfexplore.viewers.augment.gallery import Card, gallery
from tfexplore.viewers.augment.reducing import viewable
from tfexplore.viewers.augment.views import finding_views_of
from tfexplore.viewers.opening import has_own_viewer, try_to_predict, view
from tfexplore.viewers.previews import render
from tfexplore.viewers.workbench import Workbench


class Section(NamedTuple):
    title: str
    html: str  # This must come from one of our templates, which escape the user's text.
    charts: Sequence[tuple[str, str]] = ()  # title and Plotly JSON
    facts: Sequence[tuple[str, str]] = ()  # label and text


def report(*things: object, path: PathLike = "report.html", samples: object = None) -> Path:
    """Write a report as one HTML file that works offline, and return its path.

    Args:
        *things: Graphs, pipelines or profiles, or their files; the table from `check`; or any result with a viewer.
        path: The file to write. An existing file is only overwritten if it is HTML.
        samples: Images for a model's predictions, and for the gallery of augmentation paths. The gallery's default
            is the bundled photographs.
    """
    _check_target(Path(path).expanduser())
    samples = None if samples is None else load_samples(samples)
    found = LoadedSources(thing for thing in things if not has_own_viewer(thing) and not _is_check_table(thing))
    pipelines = found.pipelines or [each for graph in found.graphs for each in find_pipelines(graph)[:1]]
    trends = [Profiles(found.profiles)] if len(found.profiles) > 2 else []
    results = list(filter(has_own_viewer, things))
    if found.images or samples is not None:
        predictions = (try_to_predict(graph, found.samples(samples)) for graph in found.graphs)
        results += [each for each in predictions if each is not None]
    if len(found.profiles) == 2:
        results.append(Comparison(found.profiles[0], found.profiles[1]))
    sections = [
        *map(_result_section, trends),
        *(_graph_section(graph, found.profiles) for graph in found.graphs),
        *(_pipeline_section(pipeline, found.samples(samples)) for pipeline in pipelines),
        *(_result_section(profile, f"Timings: {profile.name}") for profile in found.profiles),
        *map(_result_section, results),
        *(Section("Checks", CheckTable(thing)._repr_html_()) for thing in things if _is_check_table(thing)),
    ]
    if not sections:
        raise TfExploreError("There is nothing to report. Pass a graph, a pipeline or a benchmark log.")
    has_charts = any(section.charts for section in sections)
    plotly = re.sub(r"</(script)", r"<\\/\1", get_plotlyjs()) if has_charts else ""
    return write_atomically(path, render("report", sections=sections, plotly=plotly))


def _is_check_table(thing: object) -> TypeGuard[pd.DataFrame]:
    return isinstance(thing, pd.DataFrame) and {"rule", "node", "message", "remedy"} <= {*thing.columns}


def _check_target(target: Path) -> None:
    """Raise an error if `target` is another kind of file. `report -o *.log` would otherwise overwrite the first log."""
    start = read_start(target).lstrip().lower() if target.is_file() else b""
    if start and target.suffix.lower() not in (".html", ".htm") and not start.startswith(b"<!doctype html"):
        raise TfExploreError(f"{target} is not a report, so it was not overwritten. Choose a name that ends in .html.")


def _graph_section(graph: Graph, profiles: list[Profile]) -> Section:
    facts = list(graph.summary().lines().items())
    viewer = view(graph, profiles[0]) if profiles else view(graph)
    if isinstance(viewer, Workbench):
        facts.append(("Timings", viewer.links[0].note))
        viewer = viewer["Graph"]
    return Section("Graph", viewer.preview(), facts=facts)


def _pipeline_section(pipeline: Pipeline, samples: Samples) -> Section:
    partners = load_partners(samples.partners_of(0), viewable) if pipeline.plan.mixes_images else []
    sample = viewable(samples[0])
    cards = gallery(pipeline, sample, seed=0, partners=partners)
    frames = [(pictures.static_image(card.step, 180), _caption(card), card.chance) for card in cards]
    notes = [*pipeline.notes, *samples.remarks, *sample.notes]
    if len(frames) < pipeline.path_count:
        notes.insert(0, f"Only the {len(frames)} most likely of {pipeline.path_count:,} paths are shown.")
    findings = finding_views_of(pipeline)
    html = render("pictures", title=pipeline.description, frames=frames, notes=notes, findings=findings)
    return Section("Augmentation", html)


def _caption(card: Card) -> str:
    caption = "; ".join(f"skipped: {word['text']}" if word["isSkipped"] else word["text"] for word in card.words)
    return f"{caption} (the run stopped early)" if card.problem else caption


def _result_section(result: object, title: str = "") -> Section:
    viewer, charts = view(result), []
    for chart_title, make_chart in viewer.figures().items():
        with suppress(TfExploreError):  # Some charts need data that may be missing, such as start times.
            charts.append((chart_title, make_chart().to_json()))
    return Section(title or viewer.heading, viewer.preview(), charts)
