"""The commands of the %tfexplore magic. Each returns a viewer or a table."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import tfexplore as tx
from tfexplore.augment.preloading import start_worker
from tfexplore.commands import shared
from tfexplore.commands.options import (
    BEFORE_AND_AFTER,
    CLASSES,
    GRAPH,
    MATCH_BY,
    PIPELINE_OPTIONS,
    PREPROCESS,
    SAMPLES,
    images_of,
    pipeline_hints,
)
from tfexplore.commands.parser import Command, command, option, source
from tfexplore.errors import TfExploreError


def _viewed(each: Command) -> Command:
    return each._replace(run=lambda arguments: tx.view(each.run(arguments)))


@command(
    "view", "open the right viewer (the default command)", source("sources", nargs="*"), SAMPLES, PREPROCESS, CLASSES
)
def _view(arguments: Namespace) -> Any:
    if arguments.sources and (arguments.preprocess or arguments.classes is not None):  # These apply only to a model.
        arguments.model, *arguments.images = arguments.sources
        arguments.decode = None
        return tx.view(shared.predict.run(arguments))
    return tx.view(*arguments.sources, samples=arguments.samples)


@command("graph", "explore a graph", GRAPH, option("--select", metavar="NODE", help="the node to select at first"))
def _graph(arguments: Namespace) -> Any:
    graph = arguments.graph.graph if isinstance(arguments.graph, tx.Pipeline) else tx.load_graph(arguments.graph)
    viewer = tx.view(graph)
    viewer.selection = arguments.select
    return viewer


@command(
    "augment",
    "step through a graph's augmentation",
    GRAPH,
    source("images", nargs="*"),
    SAMPLES,
    *PIPELINE_OPTIONS,
    source("--model", help="a trained model, whose prediction is shown under each step"),
)
def _augment(arguments: Namespace) -> Any:
    if arguments.image and Path(arguments.image).is_file():
        raise TfExploreError(
            f"--image takes the name of a tensor. To use an image file, write: augment GRAPH {arguments.image}"
        )
    start_worker()  # The first use of tx below imports pandas and SciPy, which takes a second.
    hints = pipeline_hints(arguments)
    pipeline = tx.load_pipeline(arguments.graph, *hints) if any(hints) else tx.load_preprocessing(arguments.graph)
    viewer = tx.view(pipeline, samples=images_of(arguments.images, arguments.samples))
    with viewer.showing_errors():
        if arguments.model is not None:
            viewer.use_model(arguments.model)
        if arguments.seed:
            viewer.reseed(arguments.seed)
        if arguments.set:
            viewer.edit(dict(arguments.set))
    return viewer


@command(
    "timings",
    "chart a benchmark log",
    source("log"),
    option("--chart", choices=["op", "nodes", "scope", "timeline", "memory", "steps"], help="the chart to show first"),
)
def _timings(arguments: Namespace) -> Any:
    viewer = tx.view(tx.load_profile(arguments.log))
    if arguments.chart:
        viewer.choose_chart(arguments.chart)
    return viewer


@command("compare", "compare two benchmark logs, or two audits", *BEFORE_AND_AFTER, MATCH_BY)
def _compare(arguments: Namespace) -> Any:
    before, after = arguments.before, arguments.after
    return tx.view(before.compare(after) if isinstance(before, tx.Audit) else tx.compare(before, after, arguments.by))


@shared.measure.extended()
def _measure(results: tuple[Any, ...], _: Namespace) -> Any:
    viewer = tx.view(*results)
    if len(results) > 1:
        viewer.show_tab("Timings")
    return viewer


COMMANDS = (
    _view, _graph, _augment, shared.check, _viewed(shared.audit), shared.settings,
    *map(_viewed, (shared.skew, shared.predict, shared.verify, shared.speed_up)),
    _timings, _compare, _viewed(shared.diff), _measure, _viewed(shared.runs),
)  # fmt: skip
