"""The tfexplore command. It exits with 0 for success, 1 for a regression, and 2 for bad input."""

import argparse
import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path

import tfexplore as tx
from tfexplore.commands import Commands, HelpRequested, add_comparison_options, comparison
from tfexplore.errors import TfExploreError

_DESCRIPTION = "Explore TensorFlow graphs, their augmentation and their timings."


def main(words: Sequence[str] | None = None) -> int:
    try:
        return int(_commands().run((sys.argv[1:] if words is None else words) or ["--help"]) or 0)
    except HelpRequested as text:
        print(text)
        return 0
    except TfExploreError as error:
        print(f"tfexplore: {error}".replace("tfexplore: tfexplore", "tfexplore"), file=sys.stderr)
        return 2


def _commands() -> Commands:
    commands = Commands("tfexplore", str, _DESCRIPTION)
    lab = commands.add("lab", _lab, "copy the notebooks to a folder and open the tour", folder="?")
    lab.set_defaults(options=[])  # any further options go to JupyterLab
    summary = commands.add("summary", _summary, "describe a graph or a benchmark log", file="")
    summary.add_argument("--json", action="store_true", help="print JSON")
    report = commands.add("report", _report, "write an HTML report", files="+")
    report.add_argument("-o", "--output", default="report.html", help="where to write it (default: report.html)")
    report.add_argument("--samples", help="images for the gallery of augmentation paths")
    compare = commands.add("compare", _compare, "compare two benchmark logs", before="", after="")
    compare.add_argument(
        "--max-regression", type=percentage, metavar="5%", help="exit with 1 if AFTER is slower by more"
    )
    add_comparison_options(compare)
    return commands


def percentage(text: str) -> float:
    if not text.endswith("%") or not float(text[:-1]) >= 0:
        raise argparse.ArgumentTypeError(f"write {text!r} as a percentage, such as 5%")
    return float(text[:-1]) / 100


def _lab(arguments: argparse.Namespace) -> None:
    from jupyterlab.labapp import main as launch

    from tfexplore.bundled import copy_notebooks

    os.chdir(copy_notebooks(Path(arguments.folder or "tfexplore-notebooks")))
    sys.argv[1:] = ["tour.ipynb", *arguments.options]
    launch()  # type: ignore[no-untyped-call]


def _summary(arguments: argparse.Namespace) -> None:
    from tfexplore.materials import Materials  # slow, and --help should not be

    found = Materials([arguments.file])
    summaries = [*(graph.summary() for graph in found.graphs), *(profile.summary() for profile in found.profiles)]
    if not summaries:
        raise TfExploreError(f"{arguments.file} is an image or a data set. Give a graph or a benchmark log.")
    if arguments.json:
        print(json.dumps(summaries if summaries[1:] else summaries[0], indent=2))
    else:
        print(*map(repr, summaries), sep="\n\n")


def _report(arguments: argparse.Namespace) -> None:
    print(tx.report(*arguments.files, path=arguments.output, samples=arguments.samples))


def _compare(arguments: argparse.Namespace) -> int:
    compared = comparison(arguments)
    changes = compared.ops.head(10).round(3).to_string(index=False, na_rep="") if len(compared.ops) else ""
    print(*filter(None, [compared.verdict(), *compared.notes, changes]), sep="\n")
    if arguments.max_regression is None:
        return 0
    measure, change = compared.relative_change()
    is_over = round(change, 9) > arguments.max_regression
    outcome = "FAIL" if is_over else "OK"
    print(f"{outcome}: {measure} changed by {change:+.1%}; the limit is {arguments.max_regression:+.1%}.")
    return int(is_over)
