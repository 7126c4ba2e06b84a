"""The options that several commands have, and the functions that read their values."""

from argparse import ArgumentTypeError, Namespace
from typing import Any

from tfexplore.commands.parser import option, source


# argparse puts the names of these functions in its messages, as in "invalid setting value".
def setting(text: str) -> tuple[str, float]:
    name, _, value = text.rpartition("=")
    return name, float(value)


def named_shape(text: str) -> tuple[str, list[int]]:
    name, _, sizes = text.rpartition("=")
    return name, [int(size) for size in sizes.replace("x", ",").split(",") if size]


def percentage(text: str) -> float:
    if not text.endswith("%") or not float(text[:-1]) >= 0:
        raise ArgumentTypeError(f"{text!r} must be a percentage, such as 5%")
    return float(text[:-1]) / 100


GRAPH = source("graph")
SAMPLES = source("--samples", help="images to use: files, a folder or a data set")
FEEDS = source("--feeds", help="a dict of input values")
PIPELINE_OPTIONS = (
    option("--seed", type=int, default=0, help="the random seed (default: 0)"),
    option("--set", type=setting, action="append", default=[], metavar="ID=VALUE", help="change one of the settings"),
    *(
        option(f"--{tensor}", metavar="TENSOR", help=f"the name of the {tensor} tensor (default: detected)")
        for tensor in ("image", "boxes", "output")
    ),
    option("--box-format", metavar="FORMAT", help="the graph's box format, such as xyxy (default: detected)"),
)
BEFORE_AND_AFTER = source("before"), source("after")
MATCH_BY = option("--by", choices=["name", "op", "scope"], help="how to match rows (default: by name, if they match)")
PREPROCESS = option(
    "--preprocess",
    metavar="PRESET",
    help="how to scale pixels: 0..255, 0..1, -1..1, torch, caffe, a function or a pipeline (default: inferred)",
)
CLASSES = source("--classes", help="the names of the model's classes, in order")
THREADS = option("--threads", type=int, help="the number of threads")


def pipeline_hints(arguments: Namespace) -> tuple[Any, ...]:
    return arguments.image, arguments.boxes, arguments.output, arguments.box_format


def preprocess_of(arguments: Namespace) -> Any:
    """Return the value of --preprocess. A preset wins over a variable of the same name, such as the module torch."""
    from tfexplore.runtime.inputs.preprocessing import preset_named

    word = arguments.preprocess
    return word if word is None or preset_named(word) else arguments.resolve(word)


def images_of(images: list[Any], samples: Any) -> Any:
    """Combine the images that were given as arguments with those of --samples."""
    both = images + ([] if samples is None else [samples])
    return both[0] if len(both) == 1 else both or None
