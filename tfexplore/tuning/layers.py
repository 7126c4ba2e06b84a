"""The error of each layer of one model against its counterpart in another, and where the two part."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from tfexplore.graph import op_types
from tfexplore.graph.analysis.control_flow import unsettled
from tfexplore.graph.graph import Graph
from tfexplore.graph.op_types import op_category
from tfexplore.graph.quantization import Quantization
from tfexplore.graph.structure import Node
from tfexplore.graph.tensors import Array, element_count
from tfexplore.runtime.backend import Backend
from tfexplore.tuning.agreement import Disagreement
from tfexplore.tuning.inputs import Example
from tfexplore.tuning.models import Model, Run

_LAYER_COLUMNS = ["name", "op", "counterpart", "max_error", "snr_db"]
_FUSED_AFTER = op_types.OpSet(r"(Identity|BiasAdd|Add(V2)?|Sub|Mul|RealDiv|FusedBatchNorm(V\d)?|Relu6?|Tanh)")
_CALL = re.compile(r"^(\w*PartitionedCall(_\d+)?/)+")
_EXACT_DB, _QUANTISED_DB = 90, 35  # the most that counts for agreement, in float and with a quantised model
_LEAST_FALL_DB = 6


class Watched(NamedTuple):
    """The tensors of one model to compare, for each example."""

    runs: list[Run]
    quantization: list[Quantization | None]


def layer_table(before: Model, after: Model, examples: Sequence[tuple[Example, Example]]) -> pd.DataFrame:
    """A row per layer of the second model that has a counterpart. Both must be flat."""
    theirs, ours = _layers(before), _layers(after)
    candidates = _by_name(before.graph, theirs, after.graph, ours)
    if 2 * len([name for name in candidates if _is_heavy(after.graph[name])]) <= len(_heavy(after.graph, ours)):
        candidates |= _by_position(before.graph, theirs, after.graph, ours)
    # A converter or a folding may have moved a bias, a scale or an activation into the layer.
    known = set(theirs)
    pairs = [
        (other, name)
        for name in ours
        for other in dict.fromkeys(
            each for start in candidates.get(name, ()) for each in _with_followers(before.graph, start, known)
        )
    ]
    if not pairs:
        return no_layers()
    sides = []
    for side, model in enumerate((before, after)):
        names = [pair[side] for pair in pairs]
        runs = [model.run_on(example[side], names) for example in examples]
        sides.append(Watched(runs, [model.graph[name].quantization for name in names]))
    best: dict[str, tuple[str, Disagreement]] = {}
    for (other, name), found in zip(pairs, before.backend().apply(_compared, after.backend(), *sides), strict=True):
        if found.max_error != math.inf and (name not in best or found.snr_db > best[name][1].snr_db + 1):
            best[name] = other, found
    rows = [(name, after.graph[name].op, other, found.max_error, found.snr_db) for name, (other, found) in best.items()]
    return pd.DataFrame(rows, columns=_LAYER_COLUMNS).astype({"max_error": float, "snr_db": float})


def no_layers() -> pd.DataFrame:
    return pd.DataFrame(columns=_LAYER_COLUMNS).astype({"max_error": float, "snr_db": float})


def _compared(first: Backend, second: Backend, theirs: Watched, ours: Watched) -> list[Disagreement]:
    """Called in the worker, so that only the sums cross."""

    def real(value: Array | None, quantization: Quantization | None) -> Array:
        return quantization.real(np.asarray(value)) if quantization else np.asarray(value)

    totals = [Disagreement()] * len(ours.quantization)
    for their_run, our_run in zip(theirs.runs, ours.runs, strict=True):
        right = map(real, first.run(*their_run), theirs.quantization)
        other = map(real, second.run(*our_run), ours.quantization)
        totals = list(map(Disagreement.joined, totals, map(Disagreement.between, right, other)))
    return totals


def _layers(model: Model) -> list[str]:
    """The real-valued tensors between the inputs and the outputs, in order, outside branches and loops."""
    graph = model.graph
    inputs, outputs = ({graph[tensor].name for tensor in side.values()} for side in (model.inputs, model.outputs))
    between = (graph.wiring.downstream(inputs) & graph.wiring.upstream(outputs)) - inputs - unsettled(graph)
    nodes = (graph[name] for name in graph.wiring.ordered if name in between)
    return [
        node.name for node in nodes if ("float" in (node.dtype or "") or node.quantization) and "Tensor" not in node.op
    ]


def _by_name(before: Graph, theirs: list[str], after: Graph, ours: list[str]) -> dict[str, list[str]]:
    named = defaultdict(list)
    for name in theirs:
        for key in _keys(before[name]):
            named[key].append(name)
    found = {name: [other for key in _keys(after[name]) for other in named.get(key, ())] for name in ours}
    return {name: others for name, others in found.items() if others}


def _keys(node: Node) -> list[str]:
    """TFLite names a fused operator after all its parts, and may add a digit."""
    lite = node.graph.packaging.source_layers.get(node.name)
    written = lite or [node.name]
    names = [_CALL.sub("", name) for name in written]
    return list(dict.fromkeys([*names, *(re.sub(r"(?<=[^\d_])\d$", "", name) for name in names if lite)]))


def _by_position(before: Graph, theirs: list[str], after: Graph, ours: list[str]) -> dict[str, list[str]]:
    """Convolutions and matrix products with as many weights pair off in order, if both models have as many of them."""
    groups: list[dict[int | None, list[str]]] = [defaultdict(list), defaultdict(list)]
    for group, graph, names in zip(groups, (before, after), (theirs, ours), strict=True):
        for node in _heavy(graph, names):
            group[element_count(graph[node.inputs[1]].shape)].append(node.name)
    alike = [(names, groups[0][size]) for size, names in groups[1].items() if len(names) == len(groups[0][size])]
    return {name: [other] for names, others in alike for name, other in zip(names, others, strict=True)}


def _is_heavy(node: Node) -> bool:
    return op_category(node.op).applies_weights and len(node.sources) > 1


def _heavy(graph: Graph, names: list[str]) -> list[Node]:
    return [graph[name] for name in names if _is_heavy(graph[name])]


def _with_followers(graph: Graph, name: str, layers: set[str]) -> Iterator[str]:
    """The layer, and the scales, shifts and activation that follow it alone."""
    yield name
    while len(readers := layers.intersection(graph.wiring.consumers[name])) == 1:
        reader = graph[readers.pop()]
        if reader.op not in _FUSED_AFTER or len(layers.intersection(reader.inputs)) > 1:
            return
        yield (name := reader.name)


def parting_layer(layers: pd.DataFrame, graph: Graph, is_quantised: bool) -> str | None:
    """Where the agreement falls most from that of the layers before. One that later layers make good does not count."""
    ceiling = _QUANTISED_DB if is_quantised else _EXACT_DB
    snr = dict(zip(layers["name"], layers["snr_db"].fillna(-math.inf).clip(upper=ceiling), strict=True))
    wiring = graph.wiring
    incoming: dict[str, float] = {}  # the worst agreement of the nearest compared layers before each node
    for name in wiring.ordered:
        incoming[name] = min((snr.get(s, incoming.get(s, ceiling)) for s in wiring.producers[name]), default=ceiling)
    mended = wiring.upstream(name for name, db in snr.items() if db >= _EXACT_DB)
    falls = {name: incoming[name] - db for name, db in snr.items() if name not in mended and incoming[name] > db}
    worst = max(falls, key=falls.__getitem__, default=None)
    return worst if worst and falls[worst] >= _LEAST_FALL_DB else None
