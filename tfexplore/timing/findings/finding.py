"""A timing finding, and the ways in which rules choose its rows."""

from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from tfexplore.graph.op_types import Category, op_category
from tfexplore.utils.formatting import percent

_WORTH_SAYING = 0.03  # of op time


class TimingFinding(NamedTuple):
    rule: str
    time_ms: float
    nodes: list[str]
    message: str
    remedy: str


def of_type(ops: pd.DataFrame, pattern: str) -> pd.DataFrame:
    types = ops["op"].drop_duplicates()
    return ops[ops["op"].isin(types[types.str.fullmatch(pattern, case=False)])]


def of_category(ops: pd.DataFrame, category: Category) -> pd.DataFrame:
    return ops[ops["op"].isin([op for op in ops["op"].unique() if op_category(op) is category])]


def finding_on(
    rule: str, rows: pd.DataFrame, message: str, remedy: str, least: float = _WORTH_SAYING
) -> Iterator[TimingFinding]:
    """A finding on these rows, if they cost enough to matter."""
    if len(rows) and (share := rows["share"].sum()) >= least:
        names = rows.sort_values("time_ms", ascending=False)["name"].tolist()
        yield TimingFinding(
            rule, float(rows["time_ms"].sum()), names, f"{message} That is {percent(share)} of op time.", remedy
        )
