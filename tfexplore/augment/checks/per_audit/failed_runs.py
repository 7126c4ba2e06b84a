"""Reports runs in which a sample could not be read or an op failed."""

from collections.abc import Iterator

from tfexplore.augment.checks.evidence import AuditedRuns, RunEvidence
from tfexplore.findings import Finding

RULE = "failed-runs"


def findings(audited: AuditedRuns) -> Iterator[Finding[RunEvidence]]:
    failed = audited.runs.dropna(subset="error")
    if len(failed):
        error = failed["error"].mode()[0]
        evidence = RunEvidence.measured(len(failed), len(audited.runs), "runs", failed[failed["error"] == error])
        yield Finding(
            RULE,
            f"The pipeline failed in {evidence.estimate.of('the runs')}. The most common error was: {error}",
            "Fix or remove the samples that have an entry in audit.runs['error']. If the error names a node, open the "
            "run to see the steps before that node.",
            evidence,
            tuple(failed["error_node"].dropna().unique()),
        )
