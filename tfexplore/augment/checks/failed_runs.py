"""A sample is unreadable, or an op fails."""

from collections.abc import Iterator

from tfexplore.augment.checks.evidence import Evidence, PipelineFinding
from tfexplore.augment.checks.rates import rate_of


def findings(evidence: Evidence) -> Iterator[PipelineFinding]:
    failed = evidence.runs.dropna(subset="error")
    if len(failed):
        rate, commonest = rate_of(len(failed), len(evidence.runs)), failed["error"].mode()[0]
        yield PipelineFinding(
            "failed-runs",
            rate,
            failed["error_node"].dropna().unique().tolist(),
            f"{rate} of runs fail. Most often: {commonest}",
            "Mend or remove the samples in the error column; for a node, open the run to see the step before it.",
            failed[failed["error"] == commonest],
        )
