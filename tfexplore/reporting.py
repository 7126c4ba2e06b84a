"""Writes a report as one HTML file, which needs neither a kernel nor a network."""

import re
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

import pandas as pd
from plotly.offline import get_plotlyjs

from tfexplore.augment.loading import find_pipelines
from tfexplore.errors import TfExploreError
from tfexplore.files import PathLike, read_start, write_atomically
from tfexplore.loading import LoadedSources
from tfexplore.samples.readers import load_samples
from tfexplore.samples.sequence import Samples
from tfexplore.timing.pairing import paired
from tfexplore.timing.profile import with_distinct_names
from tfexplore.timing.runs import Profiles
from tfexplore.viewers.augment.checks import CheckTable
from tfexplore.viewers.augment.report import pipeline_section
from tfexplore.viewers.base import Viewer
from tfexplore.viewers.opening import has_own_viewer, try_to_predict, view
from tfexplore.viewers.previews import Section, render
from tfexplore.viewers.results import STATIC_VIEWS
from tfexplore.viewers.timing.comparison import ComparisonViewer
from tfexplore.viewers.workbench import Workbench


def report(*things: object, path: PathLike = "report.html", samples: object = None) -> Path:
    """Write a report as one HTML file that works offline, and return its path.

    Args:
        *things: Graphs, pipelines or profiles, or their files; any result, table or viewer; or lists of these.
        path: The file to write. An existing file is only overwritten if it is HTML.
        samples: Images for a model's predictions, and for the gallery of augmentation paths. The gallery's default
            is the bundled photographs.
    """
    _check_target(Path(path).expanduser())
    flat = list(_flattened(things))
    found = LoadedSources(thing for thing in flat if not _is_result(thing))
    sections = [
        *_source_sections(found, None if samples is None else load_samples(samples)),
        *(section for thing in flat if _is_result(thing) for section in _result_sections(thing)),
    ]
    if not sections:
        raise TfExploreError("There is nothing to report. Pass a graph, a pipeline or a benchmark log.")
    has_charts = any(section.charts for section in sections)
    plotly = re.sub(r"</(script)", r"<\\/\1", get_plotlyjs()) if has_charts else ""
    return write_atomically(path, render("report", sections=sections, plotly=plotly))


def _check_target(target: Path) -> None:
    """Raise an error if `target` is another kind of file. `report -o *.log` would otherwise overwrite the first log."""
    start = read_start(target).lstrip().lower() if target.is_file() else b""
    if start and target.suffix.lower() not in (".html", ".htm") and not start.startswith(b"<!doctype html"):
        raise TfExploreError(f"{target} is not a report, so it was not overwritten. Choose a name that ends in .html.")


def _flattened(things: Iterable[object]) -> Iterator[object]:
    for thing in things:
        yield from _flattened(thing) if type(thing) in (list, tuple) else [thing]  # type: ignore[arg-type]


def _is_result(thing: object) -> bool:
    return isinstance(thing, Viewer | pd.DataFrame) or has_own_viewer(thing) or type(thing) in STATIC_VIEWS


def _result_sections(result: object) -> list[Section]:
    if isinstance(result, Viewer):
        return result.sections()
    if has_own_viewer(result):
        return _sections_of(view(result))
    if not isinstance(result, pd.DataFrame):
        return [STATIC_VIEWS[type(result)](result)]
    if {"rule", "node", "message", "remedy"} <= {*result.columns}:
        return [Section("Checks", CheckTable.of(result)._repr_html_())]
    return [Section("Table", "", details=result.to_html(index=False, border=0, na_rep=""))]


def _sections_of(viewer: Viewer) -> list[Section]:
    with closing(viewer):
        return viewer.sections()


def _source_sections(found: LoadedSources, given: Samples | None) -> Iterator[Section]:
    samples = found.samples(given)
    if len(found.profiles) > 2:
        yield from _sections_of(view(Profiles(with_distinct_names(found.profiles))))
    elif len(found.profiles) == 2:
        yield from _comparison_sections(found)
    if found.graphs:
        yield from _sections_of(Workbench(found.graphs, [], found.profiles, samples))
    else:
        yield from (section for each in with_distinct_names(found.profiles) for section in _sections_of(view(each)))
    pipelines = found.pipelines or [each for graph in found.graphs for each in find_pipelines(graph)[:1]]
    yield from (pipeline_section(pipeline, samples) for pipeline in pipelines)
    for graph in found.graphs if found.images or given is not None else []:
        if (predictions := try_to_predict(graph, samples)) is not None:
            yield from _result_sections(predictions)


def _comparison_sections(found: LoadedSources) -> list[Section]:
    """Compare the two profiles only if there is evidence that they measured the same model."""
    comparison, remark = found.comparison()
    first, second = (paired(each, found.graphs).graph if found.graphs else None for each in found.profiles)
    if comparison.is_same_model or (first is not None and first is second):
        return _sections_of(ComparisonViewer(comparison, remark))
    note = (
        f"{comparison.before.name} and {comparison.after.name} are not compared, because they seem to have measured "
        "different models. To compare them anyway, pass tx.compare(before, after) to tx.report."
    )
    return [Section("Runs", render("notes", notes=[note]))]
