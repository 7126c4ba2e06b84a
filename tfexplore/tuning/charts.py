"""The charts of a Verification and of a Ladder."""

from itertools import cycle

import pandas as pd
import plotly.graph_objects as go

from tfexplore.drawing.palette import DISTINCT_COLOURS
from tfexplore.errors import TfExploreError
from tfexplore.timing.charts.figures import GREY, as_text, figure
from tfexplore.utils.formatting import milliseconds, scaled

_MOST_DB = 140  # float32 holds no more, so equal values are drawn here
_FINE, _FAULTY = "#0072B2", "#D55E00"


def layer_chart(layers: pd.DataFrame, parts_at: str | None) -> go.Figure:
    if layers.empty:
        raise TfExploreError("No layers were compared. The notes say why.")
    is_parting = layers["name"] == parts_at
    hovers = [
        f"<b>{as_text(name)}</b><br>{as_text(op)} · {db:.1f} dB"
        for name, op, db in layers[["name", "op", "snr_db"]].to_numpy()
    ]
    trace = {
        "type": "scatter", "mode": "lines+markers", "x": list(range(1, len(layers) + 1)),
        "y": layers["snr_db"].fillna(-20).clip(-20, _MOST_DB).tolist(), "line": {"color": GREY, "width": 1},
        "marker": {"color": [_FAULTY if each else _FINE for each in is_parting], "size": (6 + 8 * is_parting).tolist()},
        "hovertext": hovers, "hoverinfo": "text", "customdata": [{"node": name} for name in layers["name"]],
    }  # fmt: skip
    axes = {
        "xaxis": {"title": {"text": "layers, in order"}},
        "yaxis": {"title": {"text": "agreement (dB)"}, "rangemode": "tozero"},
    }
    return figure([trace], height=260, **axes)


def ladder_chart(table: pd.DataFrame) -> go.Figure:
    table = table.dropna(subset="latency_ms")
    if table.empty:
        raise TfExploreError("No variant was timed.")
    is_cut, largest = "cut_snr_db" in table, table["size_bytes"].max()
    agreement = (table["cut_snr_db"].fillna(table["snr_db"]) if is_cut else table["snr_db"]).fillna(0).clip(0, _MOST_DB)
    traces = [
        {
            "type": "scatter", "mode": "markers", "x": [row["latency_ms"]], "y": [db], "cliponaxis": False,
            "name": f"{row['variant']}, {scaled(row['size_bytes'], 'B')}", "hoverinfo": "text",
            "hovertext": f"{row['variant']}: {milliseconds(row['latency_ms'])}, {row['speedup']:.2f}×, {db:.0f} dB",
            "marker": {"size": 8 + 16 * (row["size_bytes"] / largest) ** 0.5, "color": colour, "opacity": 0.8},
        }
        for row, db, colour in zip(table.to_dict("records"), agreement, cycle(DISTINCT_COLOURS))
    ]  # fmt: skip
    where = ", at the cut" if is_cut else ""
    return figure(
        traces,
        height=360,
        showlegend=True,
        legend={"title": {"text": "variant and size"}},
        xaxis={"title": {"text": "latency (ms); left is faster"}, "range": [0, 1.1 * table["latency_ms"].max()]},
        yaxis={"title": {"text": f"agreement (dB){where}; up is closer"}, "range": [0, _MOST_DB + 12]},
    )
