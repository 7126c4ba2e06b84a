"""Writes a profile as CSV, or as a Chrome trace that Perfetto opens and `load_profile` restores in full."""

import json
import re
from dataclasses import fields
from typing import Any

import pandas as pd

from tfexplore.timing.lanes import lanes
from tfexplore.timing.measurements import Measurements
from tfexplore.timing.tables import MEASURES

SAVED_FORMAT = 3


def as_csv(table: pd.DataFrame) -> str:
    """Return the table as CSV. Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def escape_formula(cell: object) -> object:
        return re.sub(r"(^|(?<=[;\t\r\n]))(?=\s*[=+\-@])", "'", cell) if isinstance(cell, str) else cell

    return table.map(escape_formula).to_csv(index=False, lineterminator="\r\n")


def as_trace(profile: Measurements) -> str:
    """Return a Chrome trace of one average inference. Without start times, the nodes are placed one after another."""
    ops = profile.ops
    is_timed = ops["start_ms"].notna().all()
    starts = ops["start_ms"] if is_timed else ops["time_ms"].cumsum() - ops["time_ms"]
    spans = ops.assign(start=starts, length=ops["call_ms" if is_timed else "time_ms"]).sort_values("start")
    title = profile.name + ("" if is_timed else " (nodes placed in sequence; start times were not measured)")
    events = [{"ph": "M", "pid": 0, "name": "process_name", "args": {"name": title}}]
    rows = spans[["name", "op", "start", "length"]].fillna(0).to_numpy()
    for (name, op, start, length), lane in zip(rows, lanes(rows[:, 2].tolist(), rows[:, 3].tolist(), 0), strict=True):
        span = {"ph": "X", "cat": "Op", "pid": 0, "tid": lane, "ts": 1000 * start, "dur": 1000 * length}
        events.append(span | {"name": op, "args": {"name": name, "op": op}})
    stored = {"format": SAVED_FORMAT, **_as_json_data(profile)}
    return json.dumps({"otherData": {"tfexplore": stored}, "traceEvents": events})


def _columns(table: pd.DataFrame) -> dict[str, list[Any]]:
    return {name: [None if pd.isna(value) else value for value in table[name].tolist()] for name in table.columns}


def _as_json_data(profile: Measurements) -> dict[str, Any]:
    return {field.name: getattr(profile, field.name) for field in fields(profile)} | {
        "ops": _columns(profile.ops[["name", "op", "scope", *MEASURES]]),
        "op_types": None if profile.op_types is None else _columns(profile.op_types),
        "subgraphs": {name: _as_json_data(subgraph) for name, subgraph in profile.subgraphs.items()},
    }
