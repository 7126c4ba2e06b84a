"""Ranks the layers of a float TFLite model by the harm that quantising each one alone does."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from tfexplore.errors import TfExploreError
from tfexplore.graph.tensors import Array
from tfexplore.runtime.model import Example, Model
from tfexplore.tuning.difference import Difference
from tfexplore.utils.formatting import format_list, number, percent
from tfexplore.utils.progress import progress
from tfexplore.utils.text_columns import TEXT
from tfexplore.worker import Remote, worker

_quantizable_layers = Remote("tfexplore.runtime.litert.quantizing:quantizable_layers")
_run_with_layer_quantized = Remote("tfexplore.runtime.litert.quantizing:run_with_layer_quantized")
_UNEVEN_CHANNELS, _OUTLYING_WEIGHT = 8, 20  # A typical value then keeps at most 5 of the 8 bits.
_MOST_OF_THE_HARM, _FEW_LAYERS = 0.8, 0.25
_COLUMNS = {"name": TEXT, "op": TEXT, "harm": float, "share": float, "snr_db": float, "cause": TEXT}


def quantizable_layers(model: Model) -> dict[str, int]:
    """Return the operator number of each layer that has float weights."""
    packaging = model.graph.packaging
    return {packaging.schedule[0][number]: number for number in worker.call(_quantizable_layers, packaging.lite.data)}


def layer_sensitivity(model: Model, examples: Sequence[Example]) -> pd.DataFrame:
    """Return a row per layer, the most harmful first."""
    if not (layers := quantizable_layers(model)):
        raise TfExploreError(f"{model.graph.name} has no layers with float weights. Pass the float model first.")
    requests, expected = list(map(model.request, examples)), model.run_batch(examples)
    inputs = model.tensors(examples[0], [str(model.graph[name].sources[0]) for name in layers])
    rows = []
    with progress("Sensitivity", len(layers), "layer") as bar:
        for (name, operator), layer_input in zip(layers.items(), inputs, strict=True):
            actual = worker.call(_run_with_layer_quantized, model.backend(), operator, requests)
            snr_db = min(
                Difference.over_runs((run[output] for run in expected), (run[position] for run in actual)).snr_db
                for position, output in enumerate(model.outputs)
            )
            weights = np.asarray(model.graph[model.graph[name].inputs[1]].value)
            cause = _likely_cause(np.asarray(layer_input), weights, model.graph[name].op)
            rows.append((name, model.graph[name].op, 10 ** (-snr_db / 20), math.nan, snr_db, cause))
            bar.update()
    table = pd.DataFrame(rows, columns=list(_COLUMNS)).astype(_COLUMNS)
    table["share"] = table["harm"] ** 2 / (table["harm"] ** 2).sum()  # Independent errors add up in their squares.
    return table.sort_values("harm", ascending=False, na_position="first", kind="stable", ignore_index=True)


def _likely_cause(layer_input: Array, weights: Array, op: str) -> str | None:
    peaks = np.abs(layer_input).reshape(-1, layer_input.shape[-1]).max(axis=0)
    if peaks.any() and (ratio := peaks.max() / np.median(peaks[peaks > 0])) >= _UNEVEN_CHANNELS:
        return f"Its input's channels have very different ranges: the widest is {number(ratio)} times the median."
    by_channel = np.abs(np.moveaxis(weights, -1, 0) if op == "DEPTHWISE_CONV_2D" else weights)
    by_channel = by_channel.reshape(len(by_channel), -1)
    if np.median(by_channel.max(axis=1) - _OUTLYING_WEIGHT * np.median(by_channel, axis=1)) > 0:
        return "Its weights have outliers, which leave few int8 steps for the others."
    return None


def summarize_sensitivity(table: pd.DataFrame) -> str:
    count = int(np.searchsorted(table["share"].cumsum(), _MOST_OF_THE_HARM)) + 1
    if count > max(1, _FEW_LAYERS * len(table)):
        return (
            "The harm is spread over many layers, so keeping a few in float will not remove it. Use float16, int8 "
            "weights with float arithmetic, or quantisation-aware training."
        )
    return (
        f"{percent(table['share'][:count].sum())} of the harm comes from {format_list(list(table['name'][:count]))}. "
        'The variant "mixed" of speed_up keeps the most harmful layers in float.'
    )
