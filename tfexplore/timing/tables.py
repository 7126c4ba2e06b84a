"""Builds, groups and filters the per-op table that every reader produces."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from tfexplore.errors import TfExploreError
from tfexplore.utils.text_columns import TEXT, matches

TOP_LEVEL = "(top level)"
MEASURES = ("start_ms", "time_ms", "calls", "call_ms", "memory_bytes")
_FIRST_TENSOR = re.compile(r"\[([^;,\t\]]*)")


def ops_table(
    names: Sequence[str],
    ops: Sequence[str],
    total_ms: float | None,
    scopes: Sequence[str] | None = None,
    **numbers: Any,
) -> pd.DataFrame:
    """Build a Profile's `ops`. Columns that are not passed are NaN, and scopes default to those in the names."""
    columns: Mapping[str, Any] = {name: np.asarray(numbers.get(name, np.nan), float) for name in MEASURES}
    text = {"name": names, "op": ops, "scope": scopes or list(map(_scope_of, names))}
    share = columns["time_ms"] / total_ms if total_ms else np.nan
    return pd.DataFrame({**{k: pd.Series(v, dtype=TEXT) for k, v in text.items()}, **columns, "share": share})


def _scope_of(name: str) -> str:
    """Return the scope of a row. TFLite names a row after its output tensors, as in [a/b;c/d, e]:3."""
    tensor = _FIRST_TENSOR.match(name)
    return (tensor[1] if tensor else name).rpartition("/")[0]


def as_scope(title: str) -> str:
    """Replace the slashes in a title such as "Scale by 1/255", so that the title is a single scope level."""
    return title.replace("/", "\N{FRACTION SLASH}")


def totals(ops: pd.DataFrame, keys: "pd.Series[str]") -> pd.DataFrame:
    """Return the count, time and share for each key, slowest first."""
    groups = ops[["time_ms", "share"]].groupby(keys, sort=False)
    table = groups.sum(min_count=1)
    table.insert(0, "count", groups.size())
    return table.sort_values("time_ms", ascending=False, kind="stable").reset_index()


def scope_at(ops: pd.DataFrame, depth: int) -> "pd.Series[str]":
    """Return the scope of each row, shortened to `depth` levels."""
    if not isinstance(depth, int) or depth < 1:
        raise TfExploreError(f"depth={depth!r} is not a valid number of scope levels. Pass an integer, 1 or more.")
    shortened = {scope: "/".join(scope.split("/")[:depth]) or TOP_LEVEL for scope in ops["scope"].unique()}
    return ops["scope"].map(shortened)


def select(ops: pd.DataFrame, pattern: str = "", op: str | Sequence[str] = "", scope: str = "") -> pd.DataFrame:
    """Return the rows that match the name pattern, the op types and the scope. An empty filter matches all rows."""
    if op:
        wanted = {str(each).lower() for each in ([op] if isinstance(op, str) else op)}
        ops = ops[ops["op"].isin([each for each in ops["op"].unique() if each.lower() in wanted])]
    if scope:
        scopes = ops["scope"]
        ops = ops[scopes == ""] if scope == TOP_LEVEL else ops[(scopes == scope) | scopes.str.startswith(f"{scope}/")]
    return ops[matches(ops["name"], pattern)] if pattern else ops
