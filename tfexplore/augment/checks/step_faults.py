"""Findings from the faults of single runs."""

from collections.abc import Iterator

from tfexplore.augment.checks.evidence import AuditedRuns, Evidence, PipelineFinding
from tfexplore.augment.checks.rates import rate_of


def on_test_pictures(evidence: Evidence) -> Iterator[PipelineFinding]:
    exam = evidence.examination
    for fault, proofs in exam.faults.items():
        message = f"{fault.message}, in {len(proofs)} of {exam.runs} runs on a test picture."
        yield PipelineFinding(
            fault.rule, rate_of(len(proofs), exam.runs), [fault.node], message, fault.remedy, proofs[0]
        )


def on_samples(audited: AuditedRuns) -> Iterator[PipelineFinding]:
    for rule, runs in audited.runs.groupby("fault"):
        nodes, rate = runs["fault_node"].value_counts().index.tolist(), rate_of(len(runs), len(audited.runs))
        fault = audited.faults[str(rule), nodes[0]]
        yield PipelineFinding(
            fault.rule, rate, nodes, f"{fault.message}, in {rate} of runs.", fault.remedy, shown_by=runs
        )
