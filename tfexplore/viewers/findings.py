"""Converts findings to the data that the browser and the HTML templates display."""

from collections.abc import Callable, Iterable
from typing import Any, TypedDict

from tfexplore.findings import Evidence, Finding


class FindingView(TypedDict):
    rule: str
    amount: str
    message: str
    remedy: str
    canOpen: bool  # whether a click on the finding has something to show


def finding_views(
    findings: Iterable[Finding[Evidence]], can_open: Callable[[Finding[Any]], object] = lambda finding: False
) -> list[FindingView]:
    return [
        FindingView(
            rule=each.rule,
            amount=each.evidence.label or each.rule,
            message=each.message,
            remedy=each.remedy,
            canOpen=bool(can_open(each)),
        )
        for each in findings
    ]
