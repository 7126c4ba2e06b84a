"""Draws the confusion matrix of a model's predictions."""

from collections import Counter

import numpy as np
import plotly.graph_objects as go

from tfexplore.errors import TfExploreError
from tfexplore.prediction.predictions import Predictions
from tfexplore.prediction.tasks.task import Confusions
from tfexplore.timing.charts.figures import as_text, figure, labels
from tfexplore.viewers.prediction_cards import class_name

_MAX_CLASSES = 20
_COLOURS = [[0, "rgba(0,114,178,0)"], [1, "rgba(0,114,178,0.85)"]]


def confusion_chart(result: Predictions, threshold: float) -> go.Figure:
    """Return a heat map of the classes, or of those with the most mistakes if there are many."""
    if not (result.decoder and result.pairs):
        raise TfExploreError("A confusion matrix needs samples whose labels match the model's classes.")
    task = result.decoder.task
    counts: Confusions = Counter()
    for prediction, truth in result.pairs:
        counts.update(task.confusions(prediction.above(threshold), truth))
    worst_first = sorted(counts, key=lambda pair: (pair[0] == pair[1], -counts[pair]))
    involved = list(dict.fromkeys(label for pair in worst_first for label in pair))
    classes = sorted(involved[:_MAX_CLASSES], key=lambda label: (label is None, label))
    names = ["no object" if label is None else class_name(result.class_names, label) for label in classes]
    cells = np.array([[counts[true, predicted] for predicted in classes] for true in classes])
    hovers = [
        [
            f"{as_text(true)} predicted as {as_text(predicted)}: {count:,} {task.confusion_unit}"
            for predicted, count in zip(names, row, strict=True)
        ]
        for true, row in zip(names, cells, strict=True)
    ]
    trace = {
        "type": "heatmap", "z": (cells / cells.sum(axis=1, keepdims=True).clip(1)).tolist(), "zmin": 0, "zmax": 1,
        "text": [[f"{count:,}" if count else "" for count in row] for row in cells], "texttemplate": "%{text}",
        "hovertext": hovers, "hoverinfo": "text", "colorscale": _COLOURS, "showscale": False, "xgap": 2, "ygap": 2,
    }  # fmt: skip
    axis = {"tickvals": list(range(len(names))), "ticktext": labels(names, 24), "showgrid": False, "zeroline": False}
    part = f", for the {_MAX_CLASSES} classes with the most mistakes" if len(involved) > _MAX_CLASSES else ""
    return figure(
        [trace],
        height=max(300, 170 + 24 * len(names)),
        xaxis=axis | {"title": {"text": f"Predicted class (number of {task.confusion_unit}{part})"}},
        yaxis=axis | {"title": {"text": "True class"}, "autorange": "reversed"},
    )
