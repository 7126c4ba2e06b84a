"""The rules that count the runs which failed, or in which another rule detected a problem."""

from collections.abc import Iterator
from dataclasses import replace

from tfexplore.augment.checks.evidence import AuditedRuns, PipelineFacts, RunEvidence
from tfexplore.findings import Finding

FAILED_RUNS = "failed-runs"


def failed_runs(audited: AuditedRuns) -> Iterator[Finding[RunEvidence]]:
    """Report runs in which a sample could not be read or an op failed."""
    failed = audited.runs.dropna(subset="error")
    if len(failed):
        error = failed["error"].mode()[0]
        evidence = RunEvidence.measured(len(failed), len(audited.runs), "runs", failed[failed["error"] == error])
        yield Finding(
            FAILED_RUNS,
            f"The pipeline failed in {evidence.estimate.of('the runs')}. The most common error was: {error}",
            "Fix or remove the samples that have an entry in audit.runs['error']. If the error names a node, open the "
            "run to see the steps before that node.",
            evidence,
            tuple(failed["error_node"].dropna().unique()),
        )


def on_test_images(facts: PipelineFacts) -> Iterator[Finding[RunEvidence]]:
    exam = facts.examination
    for problem, examples in exam.problems.items():
        message = f"{problem.message} This happened in {len(examples)} of {exam.runs} test runs."
        yield replace(problem, message=message, evidence=RunEvidence(len(examples), exam.runs, examples[0]))


def on_samples(audited: AuditedRuns) -> Iterator[Finding[RunEvidence]]:
    for rule, runs in audited.runs.groupby("fault"):
        nodes = tuple(runs["fault_node"].value_counts().index)
        problem = audited.problems[str(rule), nodes[0]]
        evidence = RunEvidence.measured(len(runs), len(audited.runs), "runs", runs)
        message = f"{problem.message} This happened in {evidence.estimate.of('the runs')}."
        yield replace(problem, message=message, evidence=evidence, nodes=nodes)
