"""The evidence of a timing finding, and helpers that the rules share."""

from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from tfexplore.findings import Finding
from tfexplore.utils.formatting import milliseconds, percent

# By default, a smaller share of the op time is not reported, because removing it would hardly change the latency.
_MIN_SHARE = 0.03


class Cost(NamedTuple):
    """The time that a problem costs. This is an upper bound on what a fix can save."""

    time_ms: float
    title: str = "Potential saving"

    @property
    def label(self) -> str:
        return f"{self.title}: {milliseconds(self.time_ms)}"


Findings = Iterator[Finding[Cost]]


def of_type(ops: pd.DataFrame, pattern: str) -> pd.DataFrame:
    """Return the rows whose op type matches a regular expression, ignoring case."""
    types = ops["op"].drop_duplicates()
    return ops[ops["op"].isin(types[types.str.fullmatch(pattern, case=False)])]


def finding_on(rule: str, rows: pd.DataFrame, message: str, remedy: str, min_share: float = _MIN_SHARE) -> Findings:
    """Yield a finding about `rows` if they take at least `min_share` of the op time."""
    if len(rows) and (share := rows["share"].sum()) >= min_share:
        names = tuple(rows.sort_values("time_ms", ascending=False)["name"])
        message += f" This takes {percent(share)} of the op time."
        yield Finding(rule, message, remedy, Cost(float(rows["time_ms"].sum())), names)
