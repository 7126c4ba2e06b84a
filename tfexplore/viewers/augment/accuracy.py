"""Shows the table of `Audit.accuracy` as headline figures and as a chart."""

from textwrap import shorten
from typing import Any

import pandas as pd

from tfexplore.timing.charts.figures import as_text, error_bars, ranking
from tfexplore.utils.formatting import percent
from tfexplore.viewers.charted import Card

_OVERALL = ("Accuracy, not augmented", "Accuracy, augmented")  # the table's first rows
_OVERALL_COLOUR, _STEP_COLOURS = "#999999", ("#0072B2", "#56B4E9")
_MAX_STEP_TITLE = 30  # The chart shortens long labels, and must not cut the level.


def accuracy_cards(table: pd.DataFrame, metric: str) -> list[Card]:
    tooltip = f"The model's {metric}. The range is the 95% confidence interval (CI)."
    return [
        Card(title, percent(accuracy), f"95% CI: {percent(low)} to {percent(high)}", tooltip)
        for title, (accuracy, low, high) in zip(_OVERALL, table[["accuracy", "low", "high"]].to_numpy(), strict=False)
    ]


def accuracy_chart(table: pd.DataFrame, metric: str) -> Any:
    """Return a bar per row. The colour alternates between steps, and a line marks the accuracy without augmentation."""
    groups = (table["step"] != table["step"].shift()).cumsum().tolist()
    names, colours, texts = [], [], []
    for index, (step, level, accuracy, _, _, runs) in enumerate(table.to_numpy()):
        is_overall = index < len(_OVERALL)
        names.append(step if is_overall else f"{shorten(step, _MAX_STEP_TITLE, placeholder='…')} · {level}")
        colours.append(_OVERALL_COLOUR if is_overall else _STEP_COLOURS[groups[index] % 2])
        texts.append(f"{as_text(step)}<br>{as_text(level)}<br>{percent(accuracy)} in {runs:,} runs")
    accuracies, low, high = (100 * table[name] for name in ("accuracy", "low", "high"))
    errors = error_bars(accuracies, low, high)
    title = f"The model's {metric} (%), with 95% confidence intervals"
    chart = ranking(names, accuracies.tolist(), title, error_x=errors, hovertext=texts, marker={"color": colours})
    for baseline in accuracies[:1]:
        chart.add_vline(baseline, line={"color": "#888", "dash": "dot", "width": 1})
    return chart.update_xaxes(range=[0, 100])
