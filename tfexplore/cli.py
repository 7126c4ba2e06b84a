"""The tfexplore command. It exits with 0 for success, 1 for a gate that fails, and 2 for bad input."""

import argparse
import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path

import tfexplore as tx
from tfexplore.commands import (
    Commands,
    HelpRequested,
    add_check,
    add_comparison_options,
    add_verify,
    checked,
    comparison,
    verified,
)
from tfexplore.errors import TfExploreError

_DESCRIPTION = "Explore TensorFlow graphs, their augmentation and their timings."
_NOTEBOOKS = "tfexplore-notebooks"


def main(words: Sequence[str] | None = None) -> int:
    try:
        return int(_commands().run((sys.argv[1:] if words is None else words) or ["--help"]) or 0)
    except HelpRequested as text:
        print(text)
        return 0
    except BrokenPipeError:  # as when piped to head
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141  # what a shell reports for that; 0 could pass a gate
    except TfExploreError as error:
        print(f"tfexplore: {error}", file=sys.stderr)
        return 2


class _ShowVersion(argparse.Action):
    """Looks it up only when asked, since a checkout that is not installed has none."""

    def __call__(self, *_: object, **__: object) -> None:
        from importlib.metadata import version

        raise HelpRequested(f"tfexplore {version('tfexplore')}")


def _commands() -> Commands:
    commands = Commands("tfexplore", str, _DESCRIPTION)
    commands.parser.add_argument("--version", action=_ShowVersion, nargs=0, help="show the version")
    lab = commands.add("lab", _lab, "copy the notebooks to a folder and open the tour", folder="?")
    lab.epilog = f"FOLDER is {_NOTEBOOKS} unless given. Further options, such as --port=9000, go to JupyterLab."
    lab.set_defaults(options=[])
    summary = commands.add("summary", _summary, "describe graphs or benchmark logs", files="+")
    summary.add_argument("--json", action="store_true", help="print JSON")
    report = commands.add("report", _report, "write an HTML report", files="+")
    report.add_argument("-o", "--output", default="report.html", help="where to write it (default: report.html)")
    report.add_argument("--samples", help="images for the gallery of augmentation paths")
    compare = commands.add("compare", _compare, "compare two benchmark logs", before="", after="")
    compare.add_argument(
        "--max-regression", type=percentage, metavar="5%", help="exit with 1 if AFTER is slower by more"
    )
    add_comparison_options(compare)
    add_check(commands, _check)
    add_verify(commands, _verify)
    return commands


def percentage(text: str) -> float:
    if not text.endswith("%") or not float(text[:-1]) >= 0:
        raise argparse.ArgumentTypeError(f"write {text!r} as a percentage, such as 5%")
    return float(text[:-1]) / 100


def _lab(arguments: argparse.Namespace) -> None:
    from jupyterlab.labapp import main as launch

    from tfexplore.bundled import copy_notebooks

    os.chdir(copy_notebooks(Path(arguments.folder or _NOTEBOOKS)))
    sys.argv[1:] = ["tour.ipynb", "--LabApp.default_url=/lab/tree/tour.ipynb", *arguments.options]
    launch()  # type: ignore[no-untyped-call]


def _summary(arguments: argparse.Namespace) -> None:
    from tfexplore.loading import LoadedSources  # slow, and --help should not be

    found = LoadedSources(arguments.files)
    summaries = [*(graph.summary() for graph in found.graphs), *(profile.summary() for profile in found.profiles)]
    if not summaries:
        raise TfExploreError(f"{arguments.files[0]} is an image or a data set. Give a graph or a benchmark log.")
    if arguments.json:
        print(json.dumps(summaries if summaries[1:] else summaries[0], indent=2))
    else:
        print(*map(repr, summaries), sep="\n\n")


def _report(arguments: argparse.Namespace) -> None:
    print(tx.report(*arguments.files, path=arguments.output, samples=arguments.samples))


def _check(arguments: argparse.Namespace) -> int:
    findings = checked(arguments)
    print(repr(findings))
    return int(not findings.empty)


def _verify(arguments: argparse.Namespace) -> int:
    result = verified(arguments)
    print(result.verdict(), result.outputs.to_string(index=False), *result.notes, sep="\n")
    return int(not result.agrees)


def _compare(arguments: argparse.Namespace) -> int:
    compared = comparison(arguments)
    if arguments.max_regression is not None:
        _refuse_stale_runs(arguments.before, arguments.after)
    print(*filter(None, [compared.verdict(), *compared.notes, _largest_changes(compared)]), sep="\n")
    if arguments.max_regression is None:
        return 0
    measure, change = compared.relative_change()
    is_over = round(change, 9) > arguments.max_regression
    outcome = "FAIL" if is_over else "OK"
    print(f"{outcome}: {measure} changed by {change:+.1%}; the limit is {arguments.max_regression:+.1%}.")
    return int(is_over)


def _refuse_stale_runs(*logs: str) -> None:
    """A log is read for its last run with per-op rows, and a gate must not pass on one that has been superseded."""
    for log in logs:
        *earlier, last = tx.load_profiles(log)
        if last.ops.empty and any(len(run.ops) for run in earlier):
            raise TfExploreError(
                f"The last run in {log} has no per-op table, but an earlier one has, so it is unclear which to "
                "judge. Write each run to a file of its own."
            )


def _largest_changes(compared: "tx.Comparison") -> str:
    changes = compared.ops[compared.ops["delta_ms"].abs() >= 0.0005].head(10).dropna(axis=1, how="all")
    if changes.empty:
        return ""
    return changes.assign(name=changes["name"].str.replace("\t", " ")).round(3).to_string(index=False, na_rep="")
