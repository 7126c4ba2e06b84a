"""The commands of the command line. Each prints its result, and returns True if the exit status should be 1."""

import json
import os
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

import tfexplore as tx
from tfexplore.commands import shared
from tfexplore.commands.gates import AUDIT_RULES, audit_fails, slowdown_gate
from tfexplore.commands.options import BEFORE_AND_AFTER, MATCH_BY, percentage
from tfexplore.commands.parser import command, option, source
from tfexplore.commands.printing import JSON, print_result
from tfexplore.errors import TfExploreError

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
    JSON,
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


@shared.predict.extended(JSON)
def _predict(result: "tx.Predictions", arguments: Namespace) -> None:
    facts = {name: getattr(result, name) for name in ("task", "preprocessing", "complete", "outputs")}
    print_result(arguments, {"predictions": result.table, "metrics": result.metrics}, result.notes, **facts)


@shared.check.extended(JSON)
def _check(findings: Any, arguments: Namespace) -> bool:
    if arguments.json:
        print_result(arguments, {"findings": findings}, checked=findings.attrs["checked"])
    else:
        print(repr(findings))
    return not findings.empty


@shared.audit.extended(
    option("--fail-on", nargs="+", default=[], choices=AUDIT_RULES, help="exit with 1 if one of these is found"),
    JSON,
)
def _audit(result: Any, arguments: Namespace) -> bool:
    if isinstance(result, tx.Audit):
        accuracy = {"accuracy": result.accuracy()} if result.scored else {}
        print_result(arguments, {"paths": result.by_path(), **accuracy, "findings": result.findings()}, result.notes)
    else:
        print_result(arguments, {"changes": result}, result.attrs["notes"])
    return bool(arguments.fail_on) and audit_fails(result, arguments.fail_on)


@shared.settings.extended(JSON)
def _settings(table: Any, arguments: Namespace) -> None:
    print_result(arguments, {"settings": table})


@shared.skew.extended(JSON)
def _skew(result: "tx.Skew", arguments: Namespace) -> bool:
    print_result(arguments, {"findings": result.findings()}, [result.tally, *result.notes])
    return not result.findings().empty


@shared.verify.extended(
    option("--max-slowdown", type=percentage, metavar="5%", help="exit with 1 if AFTER is slower by more than this"),
    JSON,
)
def _verify(result: "tx.Verification", arguments: Namespace) -> bool:
    slowdown, gate = 1 / result.speedup - 1, None
    if arguments.max_slowdown is not None:
        noise = slowdown - (1 / result.speedup_high - 1) if slowdown > 0 else (1 / result.speedup_low - 1) - slowdown
        gate = slowdown_gate("the latency", slowdown, noise, arguments.max_slowdown)
    notes = [note for note in result.notes if note not in result.warnings]  # The verdict includes the warnings.
    names = ("agrees", "preprocessing", "diverges_at", "speedup", "speedup_low", "speedup_high", "threads")
    print_result(
        arguments,
        {"metrics": result.metrics, "outputs": result.outputs},
        [*notes, result.verdict(), gate.message if gate else ""],
        gate=gate and gate.status,
        **{name: getattr(result, name) for name in names},
    )
    return not result.agrees or bool(gate and gate.has_failed)


@shared.speed_up.extended(option("-o", "--output", metavar="FILE", help="write the best variant to this file"), JSON)
def _speed_up(result: "tx.SpeedUpResult", arguments: Namespace) -> None:
    facts = {name: getattr(result, name) for name in ("best", "preprocessing", "complete", "code")}
    print_result(arguments, {"variants": result.table}, [*result.notes, result.verdict()], **facts)
    if arguments.output:
        print(f"Saved {result.save(arguments.output)}.", file=sys.stderr)


@shared.diff.extended(JSON)
def _diff(result: "tx.GraphDiff", arguments: Namespace) -> None:
    print_result(arguments, {"nodes": result.nodes}, [result.tally])


@shared.measure.extended(option("-o", "--save", metavar="FILE", help="write the profile, for compare to read"), JSON)
def _measure(results: tuple[Any, ...], arguments: Namespace) -> None:
    _print_profile(results[-1], arguments)
    if arguments.save:
        results[-1].save(arguments.save)


@command("timings", "summarise a benchmark log by op type", source("log"), JSON)
def _timings(arguments: Namespace) -> None:
    _print_profile(tx.load_profile(arguments.log), arguments)


def _print_profile(profile: "tx.Profile", arguments: Namespace) -> None:
    sentences = profile.notes if arguments.json else [repr(profile.summary())]
    print_result(arguments, {"ops": profile.by_op()}, sentences, summary=profile.summary())


@shared.runs.extended(JSON)
def _runs(result: "tx.Profiles", arguments: Namespace) -> None:
    print_result(arguments, {"runs": result.table()})


@command(
    "compare",
    "compare two benchmark logs",
    *BEFORE_AND_AFTER,
    option("--max-regression", type=percentage, metavar="5%", help="exit with 1 if AFTER is slower by more than this"),
    MATCH_BY,
    JSON,
)
def _compare(arguments: Namespace) -> bool:
    comparison, gate = tx.compare(arguments.before, arguments.after, arguments.by), None
    if arguments.max_regression is not None:
        _check_last_runs(arguments.before, arguments.after)
        noise_ms, latency_ms = comparison.noise_ms, comparison.before.latency_ms
        noise = noise_ms / latency_ms if noise_ms is not None and latency_ms else None
        gate = slowdown_gate(*comparison.relative_change(), noise, arguments.max_regression)
    ops = comparison.ops
    largest = ops[ops["delta_ms"].abs() >= _SMALLEST_PRINTED_MS].head(10).astype({"name": str})
    print_result(
        arguments,
        {"ops": ops if arguments.json else largest.assign(name=largest["name"].str.replace("\t", " ")).round(3)},
        [comparison.verdict(), *comparison.notes, gate.message if gate else ""],
        gate=gate and gate.status,
        **{name: getattr(comparison, name) for name in ("latency_delta_ms", "beyond_spread")},
    )
    return bool(gate and gate.has_failed)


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


COMMANDS = (
    _lab, _summary, _report, _predict, _check, _audit, _settings, _skew,
    _verify, _speed_up, _diff, _measure, _timings, _compare, _runs,
)  # fmt: skip
