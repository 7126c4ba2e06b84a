"""The HTML that a result shows when it is the last line of a cell."""

from collections.abc import Callable
from contextlib import closing
from typing import Any

from tfexplore.augment.trace import Trace
from tfexplore.prediction.preprocessing.inference import InferredPreprocessing
from tfexplore.timing.linking import Link
from tfexplore.viewers.augment import pictures
from tfexplore.viewers.opening import view
from tfexplore.viewers.previews import Section, render


def _trace(trace: Trace) -> Section:
    frames = [(pictures.static_image(step, 180), step.title, "") for step in trace.steps]
    title = f"The run with seed {trace.seed}"
    return Section("Augmentation run", render("pictures", title=title, frames=frames, notes=trace.notes, findings=[]))


def _preprocessing(found: InferredPreprocessing) -> Section:
    evidence = found.evidence.dropna(axis="columns", how="all")
    table = evidence.to_html(index=False, border=0, na_rep="", float_format="{:.3g}".format)
    return Section("Preprocessing", render("preprocessing", verdict=found.verdict(), table=table, code=found.code))


def _link(link: Link) -> Section:
    with closing(view(link.graph, link.profile)) as workbench:
        return Section("Graph and timings", workbench.preview())


# The results that `view` does not take.
STATIC_VIEWS: dict[type, Callable[[Any], Section]] = {Trace: _trace, InferredPreprocessing: _preprocessing, Link: _link}


def static_view(result: object) -> str:
    if type(result) in STATIC_VIEWS:
        return render("result", preview=STATIC_VIEWS[type(result)](result).html, has_viewer=False)
    with closing(view(result)) as viewer:
        return render("result", preview=viewer.preview(), has_viewer=True)
