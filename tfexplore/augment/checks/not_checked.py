"""A check that could not run says so, so that no findings means no faults."""

from collections.abc import Iterator

from tfexplore.augment.checks.evidence import UNKNOWN, AuditedRuns, Evidence, PipelineFinding
from tfexplore.augment.examination import Gap

RULE = "not-checked"


def findings(evidence: Evidence) -> Iterator[PipelineFinding]:
    yield from map(from_gap, evidence.examination.gaps)


def from_gap(gap: Gap) -> PipelineFinding:
    return PipelineFinding(
        RULE, UNKNOWN, [gap.node] if gap.node else [], f"Not everything was checked: {gap.reason}.", gap.remedy
    )


def unfinished_audit(audited: AuditedRuns) -> Iterator[PipelineFinding]:
    if len(audited.runs) < audited.planned:
        reason = f"the audit was interrupted after {len(audited.runs):,} of {audited.planned:,} runs"
        yield from_gap(Gap(None, reason, "Run it to its end, with fewer runs for each sample if need be."))
