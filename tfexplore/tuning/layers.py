"""Compares each layer of one model with its counterpart in another, and finds where the two diverge."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from tfexplore.graph import op_types
from tfexplore.graph.graph import Graph
from tfexplore.graph.op_types import op_category
from tfexplore.graph.quantization import Quantization
from tfexplore.graph.structure import Node
from tfexplore.graph.tensors import element_count
from tfexplore.runtime.backend import Backend, Request
from tfexplore.runtime.model import Example, Model, dequantize
from tfexplore.tuning.difference import Difference
from tfexplore.worker import worker

_LAYER_COLUMNS = ["name", "op", "counterpart", "max_error", "snr_db"]
_FUSED_AFTER = op_types.OpSet(r"(Identity|BiasAdd|Add(V2)?|Sub|Mul|RealDiv|FusedBatchNorm(V\d)?|Relu6?|Tanh)")
_CALL_PREFIX = re.compile(r"^(\w*PartitionedCall(_\d+)?/)+")
# Ratios above these are normal rounding error, in float32 and in int8, so a drop that stays above them is ignored.
_FLOAT_ROUNDING_DB, _INT8_ROUNDING_DB = 90, 35
_MIN_DROP_DB = 6  # A layer counts as the point of divergence only if it at least doubles the relative error.
_TIE_DB = 1  # Candidates this close are the same tensor, such as one before and after an Identity, so the first wins.
_MIN_MATCHED_SHARE = 0.5  # If names match no more of the layers with weights, they were probably renamed.


class _Fetches(NamedTuple):
    """The requests that fetch one model's layers for each example, and the quantisation of each layer."""

    requests: list[Request]
    quantization: list[Quantization | None]


def layer_table(before: Model, after: Model, examples: Sequence[tuple[Example, Example]]) -> pd.DataFrame:
    """Return a row for each layer of the second model that has a counterpart. Both models must be frozen."""
    pairs = _candidate_pairs(before, after)
    if not pairs:
        return no_layers()
    sides = []
    for side, model in enumerate((before, after)):
        names = [pair[side] for pair in pairs]
        requests = [model.request(example[side], names) for example in examples]
        sides.append(_Fetches(requests, [model.graph[name].quantization for name in names]))
    differences = worker.call(_compare, before.backend(), after.backend(), *sides)
    best: dict[str, tuple[str, Difference]] = {}
    for (other, name), found in zip(pairs, differences, strict=True):
        if found.max_error != math.inf and (name not in best or found.snr_db > best[name][1].snr_db + _TIE_DB):
            best[name] = other, found
    rows = [(name, after.graph[name].op, other, found.max_error, found.snr_db) for name, (other, found) in best.items()]
    return pd.DataFrame(rows, columns=_LAYER_COLUMNS).astype({"max_error": float, "snr_db": float})


def no_layers() -> pd.DataFrame:
    return pd.DataFrame(columns=_LAYER_COLUMNS).astype({"max_error": float, "snr_db": float})


def _candidate_pairs(before: Model, after: Model) -> list[tuple[str, str]]:
    """Return pairs of a layer in the first model and one in the second that may compute the same tensor."""
    candidates = _by_name(before, after)
    with_weights = [node.name for node in _layers_with_weights(after)]
    if len(candidates.keys() & with_weights) <= _MIN_MATCHED_SHARE * len(with_weights):
        candidates |= pair_by_position(before, after)
    # Conversion or folding may have merged a bias, a scale or an activation into the layer.
    layers = set(before.layers)
    pairs = (
        (other, name)
        for name in after.layers
        for start in candidates.get(name, ())
        for other in _with_followers(before.graph, start, layers)
    )
    return list(dict.fromkeys(pairs))


def _compare(first: Backend, second: Backend, expected: _Fetches, actual: _Fetches) -> list[Difference]:
    """Run in the worker, so that only the totals are sent back."""
    totals = [Difference()] * len(actual.quantization)
    for first_request, second_request in zip(expected.requests, actual.requests, strict=True):
        references = map(dequantize, expected.quantization, map(np.asarray, first.run(first_request)))
        others = map(dequantize, actual.quantization, map(np.asarray, second.run(second_request)))
        totals = list(map(Difference.combine, totals, map(Difference.between, references, others)))
    return totals


def _by_name(before: Model, after: Model) -> dict[str, list[str]]:
    named = defaultdict(list)
    for name in before.layers:
        for key in _name_keys(before.graph[name]):
            named[key].append(name)
    found = {name: [other for key in _name_keys(after.graph[name]) for other in named[key]] for name in after.layers}
    return {name: others for name, others in found.items() if others}


def _name_keys(node: Node) -> list[str]:
    """Return a layer's possible names in another model. A converter lists all merged layers, and may add a digit."""
    merged = [_CALL_PREFIX.sub("", name) for name in node.graph.packaging.source_layers.get(node.name, ())]
    without_digit = [re.sub(r"(?<=[^\d_])\d$", "", name) for name in merged]
    return list(dict.fromkeys(merged + without_digit)) or [_CALL_PREFIX.sub("", node.name)]


def pair_by_position(before: Model, after: Model) -> dict[str, list[str]]:
    """Pair the layers that have the same number of weights in order, if both models have equally many such layers."""
    first, second = map(_by_weight_count, (before, after))
    groups = [(names, first[count]) for count, names in second.items() if len(names) == len(first[count])]
    return {name: [other] for names, others in groups for name, other in zip(names, others, strict=True)}


def _by_weight_count(model: Model) -> dict[int | None, list[str]]:
    groups = defaultdict(list)
    for node in _layers_with_weights(model):
        groups[element_count(model.graph[node.inputs[1]].shape)].append(node.name)
    return groups


def _layers_with_weights(model: Model) -> list[Node]:
    nodes = (model.graph[name] for name in model.layers)
    return [node for node in nodes if op_category(node.op).applies_weights and len(node.sources) > 1]


def _with_followers(graph: Graph, name: str, layers: set[str]) -> Iterator[str]:
    """Yield the layer, and then the scales, shifts and activation that are its only readers."""
    yield name
    while len(readers := layers.intersection(graph.wiring.consumers[name])) == 1:
        reader = graph[readers.pop()]
        if reader.op not in _FUSED_AFTER or len(layers.intersection(reader.inputs)) > 1:
            return
        yield (name := reader.name)


def diverging_layer(layers: pd.DataFrame, graph: Graph, is_quantised: bool) -> str | None:
    """Return the layer where the signal-to-noise ratio drops most. A drop that a later layer undoes is ignored."""
    ceiling = _INT8_ROUNDING_DB if is_quantised else _FLOAT_ROUNDING_DB
    snr = dict(zip(layers["name"], layers["snr_db"].fillna(-math.inf).clip(upper=ceiling), strict=True))
    wiring = graph.wiring
    incoming: dict[str, float] = {}  # The lowest ratio among the closest compared layers before each node.
    for name in wiring.ordered:
        incoming[name] = min((snr.get(s, incoming.get(s, ceiling)) for s in wiring.producers[name]), default=ceiling)
    undone = wiring.upstream(name for name, db in snr.items() if db >= _FLOAT_ROUNDING_DB)
    drops = {name: incoming[name] - db for name, db in snr.items() if name not in undone and incoming[name] > db}
    worst = max(drops, key=drops.__getitem__, default=None)
    return worst if worst and drops[worst] >= _MIN_DROP_DB else None
