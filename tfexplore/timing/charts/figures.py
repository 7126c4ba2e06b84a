"""The layout and style that all charts share."""

import html
from collections.abc import Iterable
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from tfexplore.utils.formatting import shorten_middle

GREY = "#9e9e9e"
_GRID = "rgba(128,128,128,0.2)"
_AXIS = {"gridcolor": _GRID, "zerolinecolor": _GRID, "automargin": True, "title": {"standoff": 8}}


def as_text(text: str) -> str:
    """Escape text for a label, because Plotly would otherwise interpret HTML tags and $…$."""
    return html.escape(text, quote=False).replace("$", "&#36;").replace("\t", ",")


def labels(texts: Iterable[str], most: int = 52) -> list[str]:
    return [as_text(shorten_middle(text, most)) for text in texts]


def figure(traces: list[dict[str, Any]], height: int = 420, **layout: Any) -> go.Figure:
    """Return a figure with a transparent background and grey text, which suits both light and dark themes."""
    base = {
        "template": {"layout": {"xaxis": _AXIS, "yaxis": _AXIS}},
        "height": height,
        "margin": {"l": 10, "r": 20, "t": 30, "b": 10},
        "paper_bgcolor": "rgba(0,0,0,0)",
        "plot_bgcolor": "rgba(0,0,0,0)",
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": "#757575"},
        "hoverlabel": {"align": "left", "namelength": 0},
        "legend": {"orientation": "h", "yanchor": "bottom", "y": 1.0, "x": 0},
        "showlegend": False,
        "modebar": {"bgcolor": "rgba(0,0,0,0)", "color": GREY, "activecolor": GREY, "remove": ["sendChartToCloud"]},
    }
    return go.Figure(traces, base | layout)


def ranking(names: list[str], values: list[float], title: str, *more: dict[str, Any], **bars: Any) -> go.Figure:
    """Return a horizontal bar chart with the first bar on top. Bars are placed by position, as names may repeat."""
    rows = list(range(len(names)))
    trace = {"type": "bar", "orientation": "h", "x": values, "y": rows, "cliponaxis": False, "showlegend": False}
    span = [min([0, *values]) * 1.25, max([0, *values]) * 1.4 or 1]
    return figure(
        [trace | {"textposition": "outside", "hoverinfo": "text"} | bars, *more],
        height=max(180, 90 + 22 * len(rows)),
        xaxis={"title": {"text": title}, "range": span},
        yaxis={"tickvals": rows, "ticktext": labels(names, 64), "range": [len(rows) - 0.5, -0.5], "showgrid": False,
               "zeroline": False, "ticklabelstandoff": 6},
    )  # fmt: skip


def error_bars(values: pd.Series, low: pd.Series, high: pd.Series) -> dict[str, Any]:
    """Return the `error_x` that draws an interval around each value."""
    return {"array": (high - values).tolist(), "arrayminus": (values - low).tolist(), "color": "#888", "thickness": 1}
