"""Reports the checks that could not run, so that an empty result means that every check passed."""

from collections.abc import Iterator

from tfexplore.augment.checks.evidence import AuditedRuns, RunEvidence
from tfexplore.findings import Finding

RULE = "not-checked"


def finding(message: str, remedy: str, node: str | None = None) -> Finding[RunEvidence]:
    return Finding(RULE, message, remedy, RunEvidence(), (node,) if node else ())


def python_source(node: str | None = None) -> Finding[RunEvidence]:
    return finding(
        "Python code produces the images, so its steps cannot be followed. tfexplore did not check whether it augments "
        "them, or whether their annotations stay aligned.",
        "To see real batches with their annotations, pass the PyDataset, the generator or iter(dataset) to tx.view().",
        node,
    )


def unfinished_audit(audited: AuditedRuns) -> Iterator[Finding[RunEvidence]]:
    if len(audited.runs) < audited.planned:
        yield finding(
            f"The audit was interrupted after {len(audited.runs):,} of {audited.planned:,} runs, so it is incomplete.",
            "Let the audit finish. If it takes too long, use fewer runs per sample.",
        )
