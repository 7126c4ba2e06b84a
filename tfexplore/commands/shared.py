"""The commands that both the magic and the command line have. Each of the two shows the result in its own way."""

from argparse import Namespace
from functools import partial
from typing import Any

import tfexplore as tx
from tfexplore.commands.parser import command, option, source

BEFORE_AND_AFTER = source("before"), source("after")
MATCH_BY = option("--by", choices=["name", "op", "scope"], help="how to match rows (default: by name, if they match)")
PREPROCESS = option(
    "--preprocess",
    metavar="PRESET",
    help="how to scale pixels: 0..255, 0..1, -1..1, torch, caffe, a function or a pipeline (default: inferred)",
)
CLASSES = source("--classes", help="the names of the model's classes, in order")

predict_command = partial(
    command,
    "predict",
    "run a model on images, and score its predictions if they have labels",
    source("model"),
    source("images", nargs="*"),
    source("--samples", help="the same as IMAGES: files, a folder or a data set (default: the bundled photographs)"),
    PREPROCESS,
    CLASSES,
)

check_command = command(
    "check",
    "look for mistakes in a pipeline, or in a data set and its model",
    source("graph"),
    source("model", nargs="?"),
    source("--samples", help="a data set, on which to also measure how many boxes are lost"),
)

verify_command = partial(
    command,
    "verify",
    "check whether two models agree, and which is faster",
    *BEFORE_AND_AFTER,
    source("--samples", help="images to run both models on"),
    option("--tolerance", type=float, default=1e-4, help="relative to an output's largest value (default: 0.0001)"),
    PREPROCESS,
)


def preprocess_of(arguments: Namespace) -> Any:
    """Return the value of --preprocess. A preset wins over a variable of the same name, such as the module torch."""
    from tfexplore.runtime.inputs.preprocessing import preset_named

    word = arguments.preprocess
    return word if word is None or preset_named(word) else arguments.resolve(word)


def images_of(images: list[Any], samples: Any) -> Any:
    """Combine the images that were given as arguments with those of --samples."""
    both = images + ([] if samples is None else [samples])
    return both[0] if len(both) == 1 else both or None


def run_predict(arguments: Namespace, decode: Any = None) -> Any:
    images = images_of(arguments.images, arguments.samples)
    return tx.predict(
        arguments.model, images, preprocess=preprocess_of(arguments), classes=arguments.classes, decode=decode
    )


def run_check(arguments: Namespace) -> Any:
    from tfexplore.viewers.augment.checks import CheckTable

    pipeline = arguments.graph if arguments.model is None else (arguments.graph, arguments.model)
    return CheckTable(tx.check(pipeline, arguments.samples))


def run_verify(arguments: Namespace, feeds: Any = None) -> Any:
    return tx.verify(
        arguments.before,
        arguments.after,
        arguments.samples,
        feeds=feeds,
        tolerance=arguments.tolerance,
        preprocess=preprocess_of(arguments),
    )
