"""A sample is unreadable, or an op fails."""

from collections.abc import Iterator

from tfexplore.augment.checks.evidence import AuditedRuns, PipelineFinding
from tfexplore.augment.checks.rates import rate_of

RULE = "failed-runs"


def findings(audited: AuditedRuns) -> Iterator[PipelineFinding]:
    failed = audited.runs.dropna(subset="error")
    if len(failed):
        rate, commonest = rate_of(len(failed), len(audited.runs)), failed["error"].mode()[0]
        yield PipelineFinding(
            RULE,
            rate,
            failed["error_node"].dropna().unique().tolist(),
            f"{rate} of runs fail. Most often: {commonest}",
            "Mend or remove the samples in the error column; for a node, open the run to see the step before it.",
            shown_by=failed[failed["error"] == commonest],
        )
