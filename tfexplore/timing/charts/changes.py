"""Charts that compare two or more runs."""

from typing import Any

import pandas as pd
import plotly.graph_objects as go

from tfexplore.timing.charts.figures import GREY, figure, labels, ranking
from tfexplore.utils.formatting import format_count, milliseconds

_SLOWER, _FASTER = "#D55E00", "#0072B2"
_BARS, _BARS_PER_SIGN = 12, 9


def signed(ms: float) -> str:
    if not ms:
        return milliseconds(0)
    return f"{'+' if ms > 0 else '−'}{milliseconds(abs(ms))}"


def waterfall(ops: pd.DataFrame, before: float, after: float, are_nodes: bool, unit: str) -> go.Figure:
    """Chart the changes that lead from one total op time to the other.

    If there are many nodes, they are grouped by op type and presence, because single nodes would be too small to see.
    """
    changes = ops.dropna(subset="delta_ms")
    if are_nodes and len(changes) > _BARS:
        groups = changes.groupby(["op", "presence"], as_index=False)
        changes = groups.agg(delta_ms=("delta_ms", "sum"), size=("name", "size"))
        rows = changes[["op", "size", "presence"]].to_numpy()
        changes["name"] = [
            f"{op}, {format_count(size, 'node')} {presence.replace('both', 'kept')}" for op, size, presence in rows
        ]
    top = changes.loc[changes["delta_ms"].abs().nlargest(_BARS).index].sort_values("delta_ms")
    deltas = [*top["delta_ms"], after - before - top["delta_ms"].sum()]
    names = ["Op time before", *top["name"], "(all other changes)", "Op time after"]
    levels = before + pd.Series(deltas).cumsum()
    texts = [milliseconds(before), *map(signed, deltas), milliseconds(after)]
    colours = [GREY, *(_SLOWER if delta > 0 else _FASTER for delta in deltas), GREY]
    bars = {"base": [0, *(levels - deltas), 0], "text": texts, "hovertext": labels(names, 110), "marker_color": colours}
    chart = ranking(names, [before, *deltas, after], f"ms per {unit}", **bars)
    most = max(before, after, levels.max())
    return chart.update_xaxes(range=[min(0, levels.min() - 0.15 * most), 1.15 * most])  # Leave room for the labels.


def largest_changes(ops: pd.DataFrame, unit: str) -> go.Figure:
    rises, falls = ops[ops["delta_ms"] > 0].head(_BARS_PER_SIGN), ops[ops["delta_ms"] < 0].head(_BARS_PER_SIGN)
    top = pd.concat([rises, falls.iloc[::-1]])
    texts = [
        f" {signed(ms)}" + ("" if presence == "both" else f", {presence}")
        for ms, presence in top[["delta_ms", "presence"]].to_numpy()
    ]
    bars = {"hovertext": labels(top["name"], 110), "marker_color": [_SLOWER] * len(rises) + [_FASTER] * len(falls)}
    # The labels are all on the right, because on the left they would overlap the names.
    value_labels = {
        "type": "scatter",
        "mode": "text",
        "textposition": "middle right",
        "hoverinfo": "skip",
        "cliponaxis": False,
        "x": top["delta_ms"].clip(lower=0).tolist(),
        "y": list(range(len(top))),
        "text": texts,
    }
    chart = ranking(top["name"].tolist(), top["delta_ms"].tolist(), f"change in ms per {unit}", value_labels, **bars)
    least, most = min([0, *top["delta_ms"]]), max([0, *top["delta_ms"]])
    return chart.update_xaxes(range=[1.05 * least, most + (0.4 * (most - least) or 1)])


def trend(table: pd.DataFrame, settings: list[str], by: str) -> go.Figure:
    """Chart the latency of several runs against `by`, which is "run" or one of the `settings` that differ."""
    measure = "latency_ms" if table["latency_ms"].notna().any() else "op_time_ms"
    is_numeric = pd.api.types.is_numeric_dtype(table[by])
    unset = int(table[by].isna().sum()) if is_numeric else 0
    if is_numeric:
        table = table.sort_values(by).dropna(subset=by)
    folders = {str(value).rpartition("/")[0] for value in table[by]}
    shared = f"{folders.pop()}/" if len(folders) == 1 else ""  # a folder that all the model paths share
    other = next((name for name in ("delegate", "graph", "threads") if name in settings and name != by), None)
    groups = table.groupby(table[other].fillna("none").astype(str) if other else [""] * len(table), sort=False)

    def positions(values: "pd.Series[Any]") -> list[Any]:
        return values.tolist() if is_numeric else labels(values.fillna("none").astype(str).str.removeprefix(shared), 40)

    traces = [
        {
            "type": "scatter",
            "mode": "lines+markers" if is_numeric else "markers",
            "name": labels([str(name)])[0],
            "x": positions(runs[by]),
            "y": runs[measure].tolist(),
            "error_y": {"array": runs["std_ms"].tolist()},
            "hovertext": labels(runs["run"], 110),
            "marker": {"size": 9},
        }
        for name, runs in groups
    ]
    return figure(
        traces,
        # Many names are drawn vertically, which takes more height.
        height=420 if is_numeric or table[by].nunique() <= 8 else 640,
        showlegend=1 < len(traces) <= 8,
        colorway=[_FASTER, _SLOWER, "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#999933", GREY],
        xaxis={
            "title": {"text": by + (f" (not set in {format_count(unset, 'other run')})" if unset else "")},
            "type": "linear" if is_numeric else "category",
        },
        yaxis={"title": {"text": measure.replace("_ms", " (ms)").replace("_", " ")}, "rangemode": "tozero"},
    )
