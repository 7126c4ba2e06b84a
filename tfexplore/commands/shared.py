"""The commands that both the magic and the command line have. Each returns a result, which the two show differently."""

import math
from argparse import Namespace
from typing import Any

import tfexplore as tx
from tfexplore.commands import options
from tfexplore.commands.options import BEFORE_AND_AFTER, FEEDS, GRAPH, PREPROCESS, SAMPLES, THREADS, preprocess_of
from tfexplore.commands.parser import command, option, source

_AUDIT_RUNS = 100
_TOTAL_RUNS_WITH_A_MODEL = 1000  # Each run calls the model several times. This many give intervals of about 3 points.


@command(
    "predict",
    "run a model on images, and score its predictions if they have labels",
    source("model"),
    source("images", nargs="*"),
    source("--samples", help="the same as IMAGES: files, a folder or a data set (default: the bundled photographs)"),
    PREPROCESS,
    options.CLASSES,
    source("--decode", help="a function that decodes the model's outputs"),
)
def predict(arguments: Namespace) -> Any:
    images = options.images_of(arguments.images, arguments.samples)
    return tx.predict(
        arguments.model, images, preprocess=preprocess_of(arguments), classes=arguments.classes, decode=arguments.decode
    )


@command(
    "check",
    "look for mistakes in a pipeline, or in a data set and its model",
    source("graph"),
    source("model", nargs="?"),
    source("--samples", help="a data set, on which to also measure how many boxes are lost"),
    option("--validation", action="store_true", help="check data for validation, in which nothing should be random"),
)
def check(arguments: Namespace) -> Any:
    from tfexplore.viewers.augment.checks import CheckTable

    pipeline = arguments.graph if arguments.model is None else (arguments.graph, arguments.model)
    return CheckTable.of(tx.check(pipeline, arguments.samples, training=not arguments.validation))


@command(
    "audit",
    "measure what augmentation does to a data set, or how --set changes the result",
    GRAPH,
    source("samples"),
    option("--runs", type=int, help="the number of runs for each sample (default: 100; with --model, 1,000 in all)"),
    option("--images", metavar="FOLDER", help="the folder of the images, if they are not beside the annotations"),
    source("--model", help="a trained model, whose accuracy on the augmented images is measured"),
    *options.PIPELINE_OPTIONS,
)
def audit(arguments: Namespace) -> Any:
    pipeline = tx.load_pipeline(arguments.graph, *options.pipeline_hints(arguments))
    samples = tx.load_samples(arguments.samples, arguments.images)
    given = (samples, _runs_per_sample(arguments, len(samples)), arguments.seed)
    model = None if arguments.model is None else tx.load_graph(arguments.model)
    edited = pipeline.with_settings(dict(arguments.set)) if arguments.set else None
    result = pipeline.audit(*given, model=model)
    if edited and result.complete:
        return result.compare(edited.audit(*given, model=model))
    if edited:
        result.remarks.append("These figures are for the original settings. The changed settings were not audited.")
    return result


def _runs_per_sample(arguments: Namespace, sample_count: int) -> int:
    if arguments.runs is not None:
        return int(arguments.runs)
    if arguments.model is None:
        return _AUDIT_RUNS
    return min(_AUDIT_RUNS, math.ceil(_TOTAL_RUNS_WITH_A_MODEL / sample_count))


@command("settings", "list the settings of a pipeline, which --set can change", GRAPH)
def settings(arguments: Namespace) -> Any:
    return tx.load_preprocessing(arguments.graph).settings


@command("skew", "compare the preprocessing in training and serving", source("training"), source("serving"), SAMPLES)
def skew(arguments: Namespace) -> Any:
    return tx.skew(arguments.training, arguments.serving, arguments.samples)


@command(
    "verify",
    "check whether two models agree, and which is faster",
    *BEFORE_AND_AFTER,
    SAMPLES,
    FEEDS,
    PREPROCESS,
    option("--tolerance", type=float, default=1e-4, help="relative to an output's largest value (default: 0.0001)"),
    option("--max-drop", type=options.percentage, metavar="1%", help="judge by the loss of accuracy, up to this much"),
    THREADS,
)
def verify(arguments: Namespace) -> Any:
    given = {name: getattr(arguments, name) for name in ("samples", "feeds", "tolerance", "max_drop", "threads")}
    return tx.verify(arguments.before, arguments.after, preprocess=preprocess_of(arguments), **given)


@command(
    "speed_up",
    "build faster variants of a model, and find the best one that keeps its accuracy",
    GRAPH,
    SAMPLES,
    FEEDS,
    PREPROCESS,
    option("--max-drop", type=options.percentage, default=0.01, metavar="1%", help="the acceptable loss of accuracy"),
    option("--goal", choices=["latency", "size"], default="latency", help="what to minimise (default: latency)"),
    option("--variants", nargs="+", metavar="NAME", help="the variants to build (default: all)"),
    THREADS,
)
def speed_up(arguments: Namespace) -> Any:
    given = {name: getattr(arguments, name) for name in ("samples", "feeds", "max_drop", "goal", "variants", "threads")}
    return tx.speed_up(arguments.graph, preprocess=preprocess_of(arguments), **given)


@command("diff", "show the differences between two graphs", *BEFORE_AND_AFTER)
def diff(arguments: Namespace) -> Any:
    return tx.load_graph(arguments.before).diff(arguments.after)


@command(
    "measure",
    "time a model, a data set or a pipeline on this machine",
    GRAPH,
    option("--runs", type=int, default=50, help="the number of runs in each timing pass (default: 50)"),
    THREADS,
    option("--optimize", action="store_true", help="let TensorFlow optimise the graph"),
    option(
        "--shape",
        type=options.named_shape,
        action="append",
        default=[],
        metavar="INPUT=1,224,224,3",
        help="an input shape",
    ),
    option("--output", action="append", metavar="NODE", help="a node to compute (default: the model's outputs)"),
    option("--checkpoint", help="a checkpoint with the values of the variables"),
    option("--signature", help="the signature to run, if the model has several"),
    option("--no-delegate", action="store_true", help="run a TFLite model without XNNPACK"),
    source("--samples", help="images to feed, instead of synthetic values"),
    FEEDS,
    PREPROCESS,
)
def measure(arguments: Namespace) -> tuple[Any, ...]:
    """Return the profile, preceded by the graph if a model was measured."""
    from tfexplore.timing.measuring import is_model, measurable

    target = measurable(arguments.graph)
    given = {name: getattr(arguments, name) for name in ("threads", "checkpoint", "signature", "samples")}
    given |= {"outputs": arguments.output, "shapes": dict(arguments.shape), "delegate": not arguments.no_delegate}
    given["preprocess"] = preprocess_of(arguments)
    if not is_model(target, arguments.output):
        return (tx.measure(target, arguments.feeds, arguments.runs, arguments.optimize, **given),)
    signature = target.signatures.get(arguments.signature)
    inputs = signature["inputs"].values() if signature else target.inputs
    # A shape without a name applies to the first input.
    given["shapes"] = {name or next(iter(inputs), name): shape for name, shape in arguments.shape}
    return target, tx.measure(target, arguments.feeds, arguments.runs, arguments.optimize, **given)


@command("runs", "compare the latency of many runs", source("logs", nargs="+"))
def runs(arguments: Namespace) -> Any:
    return tx.load_profiles(arguments.logs)
