"""Converts findings to the data that the browser and the HTML templates display."""

from collections.abc import Iterable
from typing import TypedDict

from tfexplore.findings import Evidence, Finding


class FindingView(TypedDict):
    rule: str
    amount: str
    message: str
    remedy: str


def finding_views(findings: Iterable[Finding[Evidence]]) -> list[FindingView]:
    return [
        FindingView(rule=each.rule, amount=each.evidence.label or each.rule, message=each.message, remedy=each.remedy)
        for each in findings
    ]
