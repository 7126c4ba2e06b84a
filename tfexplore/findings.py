"""The result of a rule that detected a problem, in a pipeline, a profile or a comparison."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

import pandas as pd


class Evidence(Protocol):
    """The measurements that support a finding. Each group of rules defines its own fields."""

    @property
    def label(self) -> str:
        """The main figure with its name and unit, such as "Potential saving: 3.2 ms", or "" if there is none."""


EvidenceT = TypeVar("EvidenceT", bound=Evidence, covariant=True)


@dataclass(frozen=True)
class Finding(Generic[EvidenceT]):
    """A problem, the evidence for it, and how to fix it."""

    rule: str  # Programs match on this name, so it never changes.
    message: str
    remedy: str
    evidence: EvidenceT
    nodes: tuple[str, ...] = ()  # The most relevant node comes first.

    @property
    def node(self) -> str | None:
        return self.nodes[0] if self.nodes else None


def findings_table(findings: Iterable[Finding[Evidence]], dtypes: Mapping[str, Any]) -> pd.DataFrame:
    """Return a row per finding. Each key of `dtypes` names a field of the finding or of its evidence."""

    def cell(finding: Finding[Evidence], column: str) -> object:
        value = getattr(finding if hasattr(finding, column) else finding.evidence, column)
        return list(value) if column == "nodes" else value

    rows = [[cell(finding, column) for column in dtypes] for finding in findings]
    return pd.DataFrame(rows, columns=list(dtypes)).astype(dtypes)
