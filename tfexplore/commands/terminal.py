"""The commands of the command line. Each prints its result, and returns True if the exit status should be 1."""

import json
import os
import sys
from argparse import ArgumentTypeError, Namespace
from pathlib import Path

import tfexplore as tx
from tfexplore.commands import shared
from tfexplore.commands.parser import command, option, source
from tfexplore.commands.shared import BEFORE_AND_AFTER, MATCH_BY
from tfexplore.errors import TfExploreError

_JSON = option("--json", action="store_true", help="print JSON")
_SMALLEST_PRINTED_MS = 0.0005  # A smaller change would be printed as 0.000.


@command(
    "lab",
    "copy the example notebooks to a folder, and open the tour in JupyterLab",
    source("folder", nargs="?", help="where to copy the notebooks (default: tfexplore-notebooks)"),
    other_options="Any other options, such as --port=9000, are passed to JupyterLab.",
)
def _lab(arguments: Namespace) -> None:
    from jupyterlab.labapp import main as launch

    from tfexplore.bundled import copy_notebooks

    os.chdir(copy_notebooks(Path(arguments.folder or "tfexplore-notebooks")))
    sys.argv[1:] = ["tour.ipynb", "--LabApp.default_url=/lab/tree/tour.ipynb", *arguments.other_options]
    launch()  # type: ignore[no-untyped-call]


@command(
    "summary",
    "describe graphs or benchmark logs",
    source("files", nargs="+"),
    _JSON,
)
def _summary(arguments: Namespace) -> None:
    from tfexplore.loading import LoadedSources

    found = LoadedSources(arguments.files)
    summaries = [*(graph.summary() for graph in found.graphs), *(profile.summary() for profile in found.profiles)]
    if not summaries:
        raise TfExploreError(f"{arguments.files[0]} is an image or a data set. Pass a graph or a benchmark log.")
    if arguments.json:
        print(json.dumps(summaries if len(summaries) > 1 else summaries[0], indent=2))
    else:
        print(*map(repr, summaries), sep="\n\n")


@command(
    "report",
    "write an HTML report",
    source("files", nargs="+"),
    option("-o", "--output", default="report.html", help="the file to write (default: report.html)"),
    source("--samples", help="images for a model's predictions and a pipeline's paths"),
)
def _report(arguments: Namespace) -> None:
    print(tx.report(*arguments.files, path=arguments.output, samples=arguments.samples))


@shared.predict_command(_JSON)
def _predict(arguments: Namespace) -> None:
    result = shared.run_predict(arguments)
    tables = {"predictions": result.table, "metrics": result.metrics}
    if arguments.json:
        facts = {name: getattr(result, name) for name in ("task", "preprocessing", "complete", "notes")}
        raw = [{name: value.tolist() for name, value in outputs.items()} for outputs in result.outputs]
        records = {name: json.loads(table.to_json(orient="records")) for name, table in tables.items()}
        print(json.dumps(facts | records | ({"outputs": raw} if raw else {}), indent=2, default=repr))
    else:
        shown = [table.dropna(axis=1, how="all").round(3) for table in tables.values() if len(table)]
        print(*(table.to_string(index=False) for table in shown), "\n".join(result.notes), sep="\n\n")


@shared.check_command
def _check(arguments: Namespace) -> bool:
    findings = shared.run_check(arguments)
    print(repr(findings))
    return not findings.empty


@shared.verify_command()
def _verify(arguments: Namespace) -> bool:
    result = shared.run_verify(arguments)
    print(result.verdict(), result.outputs.to_string(index=False), *result.notes, sep="\n")
    return not result.agrees


def percentage(text: str) -> float:
    if not text.endswith("%") or not float(text[:-1]) >= 0:
        raise ArgumentTypeError(f"{text!r} must be a percentage, such as 5%")
    return float(text[:-1]) / 100


@command(
    "compare",
    "compare two benchmark logs",
    *BEFORE_AND_AFTER,
    option("--max-regression", type=percentage, metavar="5%", help="exit with 1 if AFTER is slower by more than this"),
    MATCH_BY,
)
def _compare(arguments: Namespace) -> bool:
    comparison, limit = tx.compare(arguments.before, arguments.after, arguments.by), arguments.max_regression
    if limit is not None:
        _check_last_runs(arguments.before, arguments.after)
    print(*filter(None, [comparison.verdict(), *comparison.notes, _largest_changes(comparison)]), sep="\n")
    if limit is None:
        return False
    measure, change = comparison.relative_change()
    is_over: bool = round(change, 9) > limit  # Rounding keeps a change of exactly the limit from failing.
    print(f"{'FAIL' if is_over else 'OK'}: {measure} changed by {change:+.1%}; the limit is {limit:+.1%}.")
    return is_over


def _check_last_runs(*logs: str) -> None:
    """Raise an error if a log would be judged on a run that is not its last.

    The comparison uses the last run that has a per-op table. --max-regression must not pass on an outdated run.
    """
    for log in logs:
        *earlier, last = tx.load_profiles(log)
        if last.ops.empty and any(len(run.ops) for run in earlier):
            raise TfExploreError(
                f"The last run in {log} has no per-op table, but an earlier run has one, so it is unclear which run "
                "--max-regression should check. Write each run to a separate file."
            )


def _largest_changes(comparison: "tx.Comparison") -> str:
    ops = comparison.ops
    changes = ops[ops["delta_ms"].abs() >= _SMALLEST_PRINTED_MS].head(10).dropna(axis=1, how="all")
    if changes.empty:
        return ""
    return changes.assign(name=changes["name"].str.replace("\t", " ")).round(3).to_string(index=False, na_rep="")


COMMANDS = (_lab, _summary, _report, _predict, _compare, _check, _verify)
