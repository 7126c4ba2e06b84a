"""Draws the charts of a Verification and of a SpeedUpResult."""

from itertools import cycle

import pandas as pd
import plotly.graph_objects as go

from tfexplore.drawing.palette import DISTINCT_COLOURS
from tfexplore.errors import TfExploreError
from tfexplore.timing.charts.figures import GREY, as_text, figure
from tfexplore.tuning.difference import format_snr
from tfexplore.utils.formatting import format_si, milliseconds

_MAX_DB = 140  # This is the precision of float32, so identical values are drawn here.
_VARIANT_AXES = {
    "accuracy": "Accuracy (%)",
    "agreement": "Predictions that agree (%)",
    "snr_db": "Signal-to-noise ratio (dB)",
}
_NORMAL, _DIVERGING = "#0072B2", "#D55E00"


def layer_chart(layers: pd.DataFrame, diverging_layer: str | None) -> go.Figure:
    if layers.empty:
        raise TfExploreError("No layers were compared. See the notes for the reason.")
    diverges = layers["name"] == diverging_layer
    hovers = [
        f"<b>{as_text(name)}</b><br>{as_text(op)} · {format_snr(db)}"
        for name, op, db in layers[["name", "op", "snr_db"]].to_numpy()
    ]
    trace = {
        "type": "scatter", "mode": "lines+markers", "x": list(range(1, len(layers) + 1)),
        "y": layers["snr_db"].fillna(-20).clip(-20, _MAX_DB).tolist(), "line": {"color": GREY, "width": 1},
        "marker": {"color": [_DIVERGING if d else _NORMAL for d in diverges], "size": (6 + 8 * diverges).tolist()},
        "hovertext": hovers, "hoverinfo": "text", "customdata": [{"node": name} for name in layers["name"]],
    }  # fmt: skip
    axes = {
        "xaxis": {"title": {"text": "Layer number"}},
        "yaxis": {"title": {"text": "Signal-to-noise ratio (dB)"}, "rangemode": "tozero"},
    }
    return figure([trace], height=260, **axes)


def variant_chart(table: pd.DataFrame) -> go.Figure:
    """Plot the accuracy or, without labels, the agreement. Outputs of an unknown kind have only their error."""
    table = table.dropna(subset="latency_ms")
    if table.empty:
        raise TfExploreError("No variant was timed.")
    column = next((name for name in ("accuracy", "agreement") if table[name].notna().any()), "snr_db")
    values = table[column].fillna(0).clip(0, _MAX_DB) if column == "snr_db" else 100 * table[column]
    title, largest = _VARIANT_AXES[column], table["size_bytes"].max()
    traces = [
        {
            "type": "scatter", "mode": "markers", "x": [row["latency_ms"]], "y": [value], "cliponaxis": False,
            "name": f"{row['variant']}, {format_si(row['size_bytes'], 'B')}", "hoverinfo": "text",
            "hovertext": f"{row['variant']}: {milliseconds(row['latency_ms'])}<br>{title}: {value:.1f}",
            "marker": {
                "size": 8 + 16 * (row["size_bytes"] / largest) ** 0.5, "color": colour, "opacity": 0.8,
                "symbol": "circle" if row["acceptable"] else "x",
            },
        }
        for row, value, colour in zip(table.to_dict("records"), values, cycle(DISTINCT_COLOURS))
    ]  # fmt: skip
    return figure(
        traces,
        height=360,
        showlegend=True,
        legend={"title": {"text": "Variant and size (✕: not acceptable)"}},
        xaxis={"title": {"text": "Latency (ms), lower is better"}, "range": [0, 1.1 * table["latency_ms"].max()]},
        yaxis={"title": {"text": title}},
    )
