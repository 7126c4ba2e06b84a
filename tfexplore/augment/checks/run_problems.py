"""Combines the findings about single runs into one finding per problem, with its frequency."""

from collections.abc import Iterator
from dataclasses import replace

from tfexplore.augment.checks.evidence import AuditedRuns, PipelineFacts, RunEvidence
from tfexplore.findings import Finding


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
