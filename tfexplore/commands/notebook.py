"""The commands of the %tfexplore magic. Each returns a viewer or a table."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import tfexplore as tx
from tfexplore.commands import shared
from tfexplore.commands.parser import command, option, source
from tfexplore.commands.shared import BEFORE_AND_AFTER, CLASSES, MATCH_BY, PREPROCESS, images_of, preprocess_of
from tfexplore.errors import TfExploreError


# argparse puts the names of these two functions in its messages, as in "invalid setting value".
def setting(text: str) -> tuple[str, float]:
    name, _, value = text.rpartition("=")
    return name, float(value)


def named_shape(text: str) -> tuple[str, list[int]]:
    name, _, sizes = text.rpartition("=")
    return name, [int(size) for size in sizes.replace("x", ",").split(",") if size]


_GRAPH = source("graph")
_SAMPLES = source("--samples", help="images to use: files, a folder or a data set")
_FEEDS = source("--feeds", help="a variable that holds a dict of input values")
_PIPELINE_OPTIONS = (
    option("--seed", type=int, default=0, help="the random seed (default: 0)"),
    option("--set", type=setting, action="append", default=[], metavar="ID=VALUE", help="change one of the settings"),
    *(
        option(f"--{tensor}", metavar="TENSOR", help=f"the name of the {tensor} tensor (default: detected)")
        for tensor in ("image", "boxes", "output")
    ),
    option("--box-format", metavar="FORMAT", help="the graph's box format, such as xyxy (default: detected)"),
)


def _pipeline_hints(arguments: Namespace) -> tuple[Any, ...]:
    return arguments.image, arguments.boxes, arguments.output, arguments.box_format


@command(
    "view", "open the right viewer (the default command)", source("sources", nargs="*"), _SAMPLES, PREPROCESS, CLASSES
)
def _view(arguments: Namespace) -> Any:
    if arguments.sources and (arguments.preprocess or arguments.classes is not None):  # These apply only to a model.
        arguments.model, *arguments.images = arguments.sources
        return tx.view(shared.run_predict(arguments))
    return tx.view(*arguments.sources, samples=arguments.samples)


@shared.predict_command(source("--decode", help="a function that decodes the model's outputs"))
def _predict(arguments: Namespace) -> Any:
    return tx.view(shared.run_predict(arguments, arguments.decode))


@command("graph", "explore a graph", _GRAPH, option("--select", metavar="NODE", help="the node to select at first"))
def _graph(arguments: Namespace) -> Any:
    graph = arguments.graph.graph if isinstance(arguments.graph, tx.Pipeline) else tx.load_graph(arguments.graph)
    viewer = tx.view(graph)
    viewer.selection = arguments.select
    return viewer


@command(
    "augment", "step through a graph's augmentation", _GRAPH, source("images", nargs="*"), _SAMPLES, *_PIPELINE_OPTIONS
)
def _augment(arguments: Namespace) -> Any:
    if arguments.image and Path(arguments.image).is_file():
        raise TfExploreError(
            f"--image takes the name of a tensor. To use an image file, write: augment GRAPH {arguments.image}"
        )
    hints = _pipeline_hints(arguments)
    pipeline = tx.load_pipeline(arguments.graph, *hints) if any(hints) else tx.load_preprocessing(arguments.graph)
    viewer = tx.view(pipeline, samples=images_of(arguments.images, arguments.samples))
    with viewer.showing_errors():
        if arguments.seed:
            viewer.reseed(arguments.seed)
        if arguments.set:
            viewer.edit(dict(arguments.set))
    return viewer


@command(
    "audit",
    "measure what augmentation does to a data set, or how --set changes the result",
    _GRAPH,
    source("samples"),
    option("--runs", type=int, default=100, help="the number of runs for each sample (default: 100)"),
    option("--images", metavar="FOLDER", help="the folder of the images, if they are not beside the annotations"),
    *_PIPELINE_OPTIONS,
)
def _audit(arguments: Namespace) -> Any:
    pipeline = tx.load_pipeline(arguments.graph, *_pipeline_hints(arguments))
    options = (tx.load_samples(arguments.samples, arguments.images), arguments.runs, arguments.seed)
    edited = pipeline.with_settings(dict(arguments.set)) if arguments.set else None
    audit = pipeline.audit(*options)
    return tx.view(audit.compare(edited.audit(*options)) if edited else audit)


@command("settings", "list the settings of a pipeline, which --set can change", _GRAPH)
def _settings(arguments: Namespace) -> Any:
    return tx.load_preprocessing(arguments.graph).settings


@command("skew", "compare the preprocessing in training and serving", source("training"), source("serving"), _SAMPLES)
def _skew(arguments: Namespace) -> Any:
    return tx.view(tx.skew(arguments.training, arguments.serving, arguments.samples))


@shared.verify_command(_FEEDS)
def _verify(arguments: Namespace) -> Any:
    return tx.view(shared.run_verify(arguments, arguments.feeds))


@command("speed_up", "build faster variants of a model, and verify each", _GRAPH, _SAMPLES, _FEEDS, PREPROCESS)
def _speed_up(arguments: Namespace) -> Any:
    return tx.view(
        tx.speed_up(arguments.graph, arguments.samples, feeds=arguments.feeds, preprocess=preprocess_of(arguments))
    )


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


@command("diff", "show the differences between two graphs", *BEFORE_AND_AFTER)
def _diff(arguments: Namespace) -> Any:
    return tx.view(tx.load_graph(arguments.before).diff(arguments.after))


@command(
    "measure",
    "time a model, a data set or a pipeline on this machine",
    _GRAPH,
    option("--runs", type=int, default=50, help="the number of runs in each timing pass (default: 50)"),
    option("--threads", type=int, help="the number of threads"),
    option("--optimize", action="store_true", help="let TensorFlow optimise the graph"),
    option(
        "--shape", type=named_shape, action="append", default=[], metavar="INPUT=1,224,224,3", help="an input shape"
    ),
    option("--output", action="append", metavar="NODE", help="a node to compute (default: the model's outputs)"),
    option("--checkpoint", help="a checkpoint with the values of the variables"),
    option("--signature", help="the signature to run, if the model has several"),
    option("--no-delegate", action="store_true", help="run a TFLite model without XNNPACK"),
    source("--samples", help="images to feed, instead of synthetic values"),
    _FEEDS,
    PREPROCESS,
)
def _measure(arguments: Namespace) -> Any:
    from tfexplore.timing.measuring import is_model, measurable

    target = measurable(arguments.graph)
    options = {name: getattr(arguments, name) for name in ("threads", "checkpoint", "signature", "samples")}
    options |= {"outputs": arguments.output, "shapes": dict(arguments.shape), "delegate": not arguments.no_delegate}
    options["preprocess"] = preprocess_of(arguments)
    if not is_model(target, arguments.output):
        return tx.view(tx.measure(target, arguments.feeds, arguments.runs, arguments.optimize, **options))
    signature = target.signatures.get(arguments.signature)
    inputs = signature["inputs"].values() if signature else target.inputs
    # A shape without a name applies to the first input.
    options["shapes"] = {name or next(iter(inputs), name): shape for name, shape in arguments.shape}
    workbench = tx.view(target, tx.measure(target, arguments.feeds, arguments.runs, arguments.optimize, **options))
    workbench.show_tab("Timings")
    return workbench


@command("runs", "chart the latency of many runs", source("logs", nargs="+"))
def _runs(arguments: Namespace) -> Any:
    return tx.view(tx.load_profiles(arguments.logs))


COMMANDS = (
    _view, _graph, _augment, shared.check_command(shared.run_check), _audit, _settings, _skew,
    _predict, _verify, _speed_up, _timings, _compare, _diff, _measure, _runs,
)  # fmt: skip
