"""Draws a Plotly figure as a PNG image, for static previews.

Plotly's own export needs a Chrome installation. This module uses Matplotlib instead, and supports only the traces and
options that our charts use.
"""

import html
import io
import warnings
from collections import defaultdict
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator, PercentFormatter

from tfexplore.viewers.previews import data_uri

_Spec = dict[str, Any]  # a part of a figure's JSON

_WIDTH, _DPI = 960, 100
_POINTS_PER_PIXEL = 72 / _DPI
_STYLE = {
    "font.size": 8.5, "text.parse_math": False, "axes.axisbelow": True, "axes.spines.top": False,
    "axes.spines.right": False, "axes.edgecolor": "#ccc", "grid.color": "#e5e5e5", "xtick.major.size": 0,
    "ytick.major.size": 0, "legend.frameon": False,
}  # fmt: skip
_MAX_LEVEL_LABELS = 5  # More category names than this are rotated.
_LABEL_HEIGHT = 14  # in pixels


def chart_image(figure: _Spec) -> str:
    """Return the figure as a data URI."""
    layout, file = figure["layout"], io.BytesIO()
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Matplotlib warns about each character that its font does not have.
        canvas = Figure((_WIDTH / _DPI, layout["height"] / _DPI), _DPI, layout="constrained")
        axes = _create_axes(canvas, layout)
        for trace in figure["data"]:
            _PAINTERS[trace["type"]](axes[trace.get("xaxis", "x")], trace)
        for line in layout.get("shapes", []):
            axes["x"].axvline(line["x0"], color=line["line"]["color"], linestyle=":", linewidth=1)
        for name, each in axes.items():
            _style_axis(each, "x", layout.get(name.replace("x", "xaxis"), {}))
        _style_axis(axes["x"], "y", layout.get("yaxis", {}))
        if layout.get("showlegend"):
            title = layout["legend"].get("title", {}).get("text")
            canvas.legend(loc="outside upper left", ncols=4, title=title, alignment="left")
        canvas.savefig(file, format="png")
    return data_uri(file.getvalue(), "image/png")


def _create_axes(canvas: Figure, layout: _Spec) -> dict[str, Axes]:
    """Return the plot areas by the name of their x-axis. They share the y-axis."""
    names = ["x", "x2"] if "xaxis2" in layout else ["x"]
    widths = [np.ptp(layout.get(name.replace("x", "xaxis"), {}).get("domain", [0, 1])) for name in names]
    row = canvas.subplots(1, len(names), sharey=True, squeeze=False, width_ratios=widths)[0]
    if "colorway" in layout:
        row[0].set_prop_cycle(color=layout["colorway"])
    return dict(zip(names, row, strict=True))


def _style_axis(axes: Axes, name: str, spec: _Spec) -> None:
    axis = getattr(axes, f"{name}axis")
    axis.set_label_text(_plain(spec.get("title", {}).get("text", "")))
    axis.grid(spec.get("showgrid", True))
    if "ticktext" in spec:
        axis.set_ticks(spec["tickvals"], list(map(_plain, spec["ticktext"])))
    elif spec.get("tickformat", "").endswith("%"):
        axis.set_major_formatter(PercentFormatter(1, decimals=0))
    elif "dtick" in spec:
        axis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    has_names = "ticktext" in spec or spec.get("type") == "category"
    if name == "x" and has_names and len(axis.get_ticklocs()) > _MAX_LEVEL_LABELS:
        axis.set_tick_params(labelrotation=90)
    if "range" in spec:
        axes.set(**{f"{name}lim": spec["range"]})
    elif spec.get("rangemode") == "tozero":
        low, high = axis.get_view_interval()
        axes.set(**{f"{name}lim": (0 if axis.get_data_interval()[0] >= 0 else low, 1.03 * high)})
    if spec.get("autorange") == "reversed":
        axis.set_inverted(True)


def _plain(text: str) -> str:
    return html.unescape(text)


def _numbers(values: Any) -> Any:
    return np.array(values, float)  # JSON has null for NaN.


def _errors(spec: _Spec | None) -> Any:
    return spec and np.nan_to_num(_numbers([spec.get("arrayminus", spec["array"]), spec["array"]])).clip(0)


def _draw_bars(axes: Axes, trace: _Spec) -> None:
    if not trace.get("x"):
        return
    bars = axes.barh(
        trace["y"],
        np.nan_to_num(_numbers(trace["x"])),
        left=_numbers(trace.get("base", 0)),
        color=trace.get("marker", {}).get("color"),
        xerr=_errors(trace.get("error_x")),
        error_kw={"ecolor": "#666", "elinewidth": 1, "capsize": 2},
        label=_plain(trace.get("name", "")),
    )
    if "text" in trace:
        axes.bar_label(bars, list(map(_plain, trace["text"])), padding=3)


def _draw_points(axes: Axes, trace: _Spec) -> None:
    x, y = [_plain(each) if isinstance(each, str) else each for each in trace["x"]], _numbers(trace["y"])
    if trace["mode"] == "text":
        for *point, text in zip(x, y, trace["text"], strict=True):
            axes.annotate(_plain(text), (point[0], point[1]), va="center")
        return
    marker = trace.get("marker", {})
    line, _, _ = axes.errorbar(
        x,
        y,
        _errors(trace.get("error_y")),
        linestyle="-" if "lines" in trace["mode"] else "",
        linewidth=1.2,
        color=trace.get("line", {}).get("color"),
    )
    axes.scatter(
        x,
        y,
        (_POINTS_PER_PIXEL * _numbers(marker.get("size", 6))) ** 2,
        color=marker.get("color", line.get_color()),
        marker="X" if marker.get("symbol") == "x" else "o",
        alpha=marker.get("opacity"),
        label=_plain(trace.get("name", "")),
        zorder=3,
    )


def _draw_heat_map(axes: Axes, trace: _Spec) -> None:
    shares = _numbers(trace["z"])
    axes.imshow(shares, "Blues", vmin=trace["zmin"], vmax=1.8 * trace["zmax"], aspect="auto", origin="lower")
    for row, column in np.ndindex(shares.shape):
        axes.text(column, row, trace["text"][row][column], ha="center", va="center")


def _draw_icicle(axes: Axes, trace: _Spec) -> None:
    """Draw the root on the left, and the children of each cell to its right, with the largest on top."""
    ids, values, children = trace["ids"], trace["values"], defaultdict(list)
    for index in sorted(range(len(ids)), key=lambda index: -values[index]):
        children[trace["parents"][index]].append(index)
    total = sum(values[index] for index in children[""]) or 1
    pixel = total / axes.bbox.height

    def draw(parent: str, depth: int, top: float) -> None:
        for index in children[parent] if depth < trace["maxdepth"] else []:
            if (height := values[index]) < pixel:
                break
            cell = axes.add_patch(
                Rectangle((depth, top), 1, height, fc=trace["marker"]["colors"][index], ec="w", lw=0.5)
            )
            if height >= _LABEL_HEIGHT * pixel:
                label = _plain(trace["labels"][index])
                axes.text(depth + 0.02, top + 2 * pixel, label, color="w", va="top", clip_on=True).set_clip_path(cell)
            draw(ids[index], depth + 1, top)
            top += height

    draw("", 0, 0)
    axes.set(xlim=(0, max(1, axes.dataLim.x1)), ylim=(total, 0))
    axes.set_axis_off()


_PAINTERS = {"bar": _draw_bars, "scatter": _draw_points, "heatmap": _draw_heat_map, "icicle": _draw_icicle}
