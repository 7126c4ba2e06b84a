"""The commands that both the magic and the command line have. Each of the two shows the result in its own way."""

from argparse import Namespace
from functools import partial
from typing import Any

import tfexplore as tx
from tfexplore.commands.parser import command, option, source

BEFORE_AND_AFTER = source("before"), source("after")
MATCH_BY = option("--by", choices=["name", "op", "scope"], help="how to match rows (default: by name, if they match)")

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
)


def run_check(arguments: Namespace) -> Any:
    from tfexplore.viewers.augment.checks import CheckTable

    pipeline = arguments.graph if arguments.model is None else (arguments.graph, arguments.model)
    return CheckTable(tx.check(pipeline, arguments.samples))


def run_verify(arguments: Namespace, feeds: Any = None) -> Any:
    return tx.verify(arguments.before, arguments.after, arguments.samples, feeds=feeds, tolerance=arguments.tolerance)
