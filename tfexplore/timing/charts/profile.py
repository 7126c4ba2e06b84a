"""The charts of one profile. Each chart has a limited number of marks, however many ops there are."""

import heapq
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from itertools import cycle
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from tfexplore import limits
from tfexplore.drawing.palette import CATEGORY_COLOURS, op_colour
from tfexplore.errors import TfExploreError, unknown_name
from tfexplore.graph.op_types import op_category
from tfexplore.timing.charts.figures import GREY, as_text, figure, labels, ranking
from tfexplore.timing.lanes import lanes
from tfexplore.timing.measurements import Measurements
from tfexplore.utils.formatting import format_count, format_si, milliseconds, percent

_MAX_BARS = 18
_MAX_MARKS = 1500
_UNLISTED = "(not listed in the log)"
_SCOPE_SHADES = ("#5f6b76", "#4a6f91", "#5e8a86", "#7a6f99", "#8c7466", "#6b8054")


def chart(profile: Measurements, kind: str) -> go.Figure:
    if kind not in CHARTS:
        raise unknown_name("chart", kind, CHARTS)
    if profile.fused:  # A fused node has no time of its own.
        profile = replace(profile, ops=profile.ops.dropna(subset="time_ms"))
    if profile.ops.empty and (kind != "op" or profile.by_op().empty):
        if profile.is_filtered:
            raise TfExploreError("No node matches the filter. Change or clear the filter.")
        raise TfExploreError(" ".join([f"{profile.name} has no per-op rows to chart.", *profile.notes[-1:]]))
    return CHARTS[kind](profile)


def _time_axis(profile: Measurements) -> str:
    return f"ms per {profile.unit_name}"


def _cost(ms: float, profile: Measurements) -> str:
    return milliseconds(ms) + (f" · {percent(ms / profile.op_time_ms)}" if profile.op_time_ms else "")


def _hovers(ops: pd.DataFrame, profile: Measurements) -> list[str]:
    rows = zip(labels(ops["name"], 110), ops["op"], ops["time_ms"], strict=True)
    return [f"<b>{name}</b><br>{as_text(op)} · {_cost(ms, profile)}" for name, op, ms in rows]


def by_op_type(profile: Measurements) -> go.Figure:
    table = profile.by_op()
    top, rest = table.head(_MAX_BARS), table.iloc[_MAX_BARS:]
    rows = [(op, ms, op_colour(op), count) for op, count, ms in top[["op", "count", "time_ms"]].to_numpy()]
    if len(rest):
        rows.append((f"({format_count(len(rest), 'other type')})", rest["time_ms"].sum(), GREY, rest["count"].sum()))
    if profile.unlisted_ms and profile.op_types is None:
        rows.append((_UNLISTED, profile.unlisted_ms, GREY, 0))
    names, times, colours, counts = map(list, zip(*rows, strict=True))
    return _time_bars(profile, names, times, colours, [{"op": op} for op in top["op"]], counts)


def _time_bars(
    profile: Measurements, names: list[str], times: list[float], colours: list[str], keys: list[Any], counts: list[int]
) -> go.Figure:
    """Return bars that are labelled with their time, their share and, if it is not 0, their number of nodes."""
    sizes = [f" · {format_count(count, 'node')}" if count else "" for count in counts]
    texts = [_cost(ms, profile) + size for ms, size in zip(times, sizes, strict=True)]
    hovers = [f"<b>{as_text(name)}</b><br>{text}" for name, text in zip(names, texts, strict=True)]
    bars = {"marker_color": colours, "text": texts, "hovertext": hovers, "customdata": keys}
    return ranking(names, times, _time_axis(profile), **bars)


def by_step(profile: Measurements) -> go.Figure:
    """Chart the time of each stage and step of an input pipeline, in the order in which they process an image."""
    times = profile.ops.groupby("scope", sort=False)["time_ms"].sum()
    times = times[times.index.isin(times.nlargest(2 * _MAX_BARS).index)]
    scopes = times.index.tolist()
    shades = dict(zip(dict.fromkeys(scope.partition("/")[0] for scope in scopes), cycle(_SCOPE_SHADES[1:])))
    colours = [shades[scope.partition("/")[0]] if profile.dataset else _SCOPE_SHADES[1] for scope in scopes]
    names = [scope.replace("/", " › ") for scope in scopes]
    return _time_bars(profile, names, times.tolist(), colours, [{"scope": s} for s in scopes], [0] * len(scopes))


def slowest_nodes(profile: Measurements) -> go.Figure:
    top = profile.ops.nlargest(_MAX_BARS, "time_ms")
    names, times, colours = top["name"].tolist(), top["time_ms"].tolist(), [op_colour(op) for op in top["op"]]
    if profile.unlisted_ms:
        names, times, colours = [*names, _UNLISTED], [*times, profile.unlisted_ms], [*colours, GREY]
    cumulative = {
        "type": "scatter", "mode": "lines+markers", "x": top["share"].cumsum().tolist(), "y": list(range(len(top))),
        "xaxis": "x2", "line": {"color": GREY}, "hovertemplate": "%{x:.1%} of op time, cumulative<extra></extra>",
    }  # fmt: skip
    bars = {"marker_color": colours, "text": list(map(milliseconds, times)), "hovertext": _hovers(top, profile)}
    chart = ranking(names, times, _time_axis(profile), cumulative, customdata=_node_keys(top), **bars)
    share_axis = {"domain": [0.74, 1], "range": [0, 1.03], "tickformat": ".0%", "title": {"text": "cumulative share"}}
    return chart.update_layout(xaxis={"domain": [0, 0.7]}, xaxis2=share_axis | {"anchor": "y", "dtick": 0.5})


def _node_keys(ops: pd.DataFrame) -> list[dict[str, str]]:
    """Return the data that tells the viewer which node a clicked mark belongs to."""
    return [{"node": name} for name in ops["name"]]


def scope_icicle(profile: Measurements) -> go.Figure:
    totals = _scope_totals(profile)
    # A scope takes at least as long as any scope inside it, so the slowest scopes form a connected tree.
    scopes = heapq.nlargest(_MAX_MARKS // 2, totals, key=lambda scope: (totals[scope], -len(scope)))
    shades = dict(zip(dict.fromkeys(scope.partition("/")[0] for scope in scopes), cycle(_SCOPE_SHADES)))
    cells = []
    for scope in scopes:
        parent, _, name = scope.rpartition("/")
        # Plotly draws nothing if rounding leaves a parent below the sum of its children.
        padded = totals[scope] * (1 + 1e-9 * (limits.NESTING - scope.count("/") + (not scope)))
        parent_id = f"/{parent}" if scope else ""
        cells.append((f"/{scope}", parent_id, name or "All", padded, shades[scope.partition("/")[0]]))
    leaves = profile.ops[profile.ops["scope"].isin(scopes)].nlargest(_MAX_MARKS // 2, "time_ms")
    for index, (name, op, scope, ms) in enumerate(leaves[["name", "op", "scope", "time_ms"]].to_numpy()):
        cells.append((f"#{index}", f"/{scope}", name.removeprefix(f"{scope}/"), ms, op_colour(op)))
    if profile.unlisted_ms:
        cells.append(("#unlisted", "/", _UNLISTED, profile.unlisted_ms, GREY))
    ids, parents, names, times, colours = zip(*cells, strict=True)
    texts = [f"{label} · {_cost(ms, profile)}" for label, ms in zip(labels(names, 20), times, strict=True)]
    hovers = [f"{label} · {_cost(ms, profile)}" for label, ms in zip(labels(names, 110), times, strict=True)]
    trace = {
        "type": "icicle", "ids": ids, "parents": parents, "labels": texts, "values": times, "branchvalues": "total",
        "maxdepth": 4, "textinfo": "label", "hoverinfo": "text", "hovertext": hovers, "leaf": {"opacity": 1},
        "outsidetextfont": {"color": "#fff"},
        "root": {"color": shades[""]},
        "marker": {"colors": colours, "line": {"color": "rgba(255,255,255,0.6)", "width": 1}},
    }  # fmt: skip
    return figure([trace], height=460, uniformtext={"minsize": 10, "mode": "hide"})


def _scope_totals(profile: Measurements) -> dict[str, float]:
    totals: dict[str, float] = defaultdict(float, {"": profile.unlisted_ms})
    for scope, ms in profile.ops.groupby("scope")["time_ms"].sum().items():
        parts = str(scope).split("/")[: limits.NESTING]
        for name in {"/".join(parts[:depth]) for depth in range(len(parts) + 1)}:
            totals[name] += ms
    return totals


def timeline(profile: Measurements) -> go.Figure:
    started = profile.ops.dropna(subset="start_ms")
    if started.empty:
        raise TfExploreError(
            f"{profile.name} has no start times, so it has no timeline. Newer benchmark tools do not print them. "
            "Load a Chrome timeline or a RunMetadata file instead."
        )
    shown = started.nlargest(_MAX_MARKS, "time_ms").sort_values("start_ms")
    if profile.device:
        streams = sorted(set(profile.device.streams.values()))
        shown = shown.assign(lane=[streams.index(profile.device.streams[name]) + 1 for name in shown["name"]])
        axis: dict[str, Any] = {"tickvals": list(range(1, len(streams) + 1)), "ticktext": labels(streams)}
    else:
        shown = shown.assign(lane=lanes(shown["start_ms"].tolist(), shown["call_ms"].tolist()))
        tick_step = 1 + int(shown["lane"].max()) // 16
        axis = {"title": {"text": "nodes running in parallel"}, "tick0": 1, "dtick": tick_step}
    traces = [
        {
            "type": "bar", "orientation": "h", "name": str(category), "base": ops["start_ms"].tolist(),
            "x": ops["call_ms"].tolist(), "y": ops["lane"].tolist(), "hoverinfo": "text", "customdata": _node_keys(ops),
            "marker": {"color": CATEGORY_COLOURS[str(category)], "line": {"width": 0}},
            "hovertext": _hovers(ops, profile),
        }
        for category, ops in shown.groupby(shown["op"].map(op_category))
    ]  # fmt: skip
    part = f" (the {len(shown):,} longest of {len(started):,} nodes)" if len(shown) < len(started) else ""
    return figure(
        traces,
        barmode="overlay",
        bargap=0.15,
        showlegend=True,
        xaxis={"title": {"text": f"ms from the start of each {profile.unit_name}{part}"}, "rangemode": "tozero"},
        yaxis={"autorange": "reversed", "showgrid": False, "zeroline": False, **axis},
    )


def memory(profile: Measurements) -> go.Figure:
    top = profile.ops[profile.ops["memory_bytes"] > 0].nlargest(_MAX_BARS, "memory_bytes")
    if top.empty:
        raise TfExploreError(
            f"{profile.name} records no memory for these nodes. "
            "TensorFlow's benchmark_model measures memory, but TFLite's does not."
        )
    sizes = top["memory_bytes"].tolist()
    bars: dict[str, Any] = {"text": [format_si(size, "B") for size in sizes], "hovertext": _hovers(top, profile)}
    bars |= {"marker": {"color": [op_colour(op) for op in top["op"]]}, "customdata": _node_keys(top)}
    return ranking(top["name"].tolist(), [size / 1e6 for size in sizes], "MB allocated by the latest call", **bars)


CHARTS: dict[str, Callable[[Measurements], go.Figure]] = {
    "steps": by_step,
    "op": by_op_type,
    "nodes": slowest_nodes,
    "scope": scope_icicle,
    "timeline": timeline,
    "memory": memory,
}
