"""Rules about the structure of a model."""

import re
from collections.abc import Container, Iterable, Iterator
from itertools import takewhile

import numpy as np
import pandas as pd

from tfexplore.graph import op_types
from tfexplore.graph.graph import Graph
from tfexplore.graph.op_types import Category, op_category
from tfexplore.timing.findings.finding import Findings, finding_on, of_type
from tfexplore.timing.measurements import Measurements
from tfexplore.utils.formatting import format_count, format_list, format_si

# A model may call non-max suppression a few times on purpose. Many calls mean one call per class.
_MIN_UNROLLED_CLASSES = 5
# A cast is worth moving after the resize only if it costs clearly more than the resize, in memory or else in time.
_MIN_CAST_TO_RESIZE_RATIO = 2
# A heavy node has a large share of the op time, and is also an outlier among the nodes of its op type.
_MIN_HEAVY_SHARE, _MIN_RATIO_TO_MEDIAN = 0.1, 5
# A median is reliable only over several nodes. Fewer are enough when one node takes half of the op time.
_MIN_PEERS, _MIN_PEERS_IF_DOMINANT, _DOMINANT_SHARE = 8, 3, 0.5
# Most models need a few conversions at their inputs and outputs, so this is higher than the default share.
_MIN_CONVERSION_SHARE = 0.05
_INT8_KERNEL = re.compile(r"\bQ[CSUD]8|^Quantized|^QUANTIZE$")
_AFFINE = op_types.OpSet(r"Mul|Add(V2)?|Sub|BiasAdd|Identity|FusedBatchNorm(V\d)?")
# For each kind of conversion: its op types, and the remedy.
_CONVERSIONS = {
    "cast": (
        r"Cast|Convert( .*)?",
        "Use the same dtype for neighbouring ops, and feed the dtype that the model computes in.",
    ),
    "transpose": (
        r"(_Mkl)?(Conjugate)?Transpose( \(.*)?",
        "Use one data layout in the whole model. On CPUs and in LiteRT, use NHWC.",
    ),
    "quantise": (
        r"(De|Re)?Quantize(V2|Linear|DownAndShrinkRange)?|RequantizationRange",
        "Quantise the whole model, with a representative_dataset and int8 inputs and outputs, so that values "
        "stay integers between ops.",
    ),
}


def unfolded_batch_norm(profile: Measurements, graph: Graph | None) -> Findings:
    arithmetic = of_type(profile.ops, r"(_Mkl)?(Mul|Add|AddV2|Sub|Rsqrt)")
    is_named = arithmetic["name"].str.contains(r"batch_?norm|(?:^|[/_])bn\d*[/_]", case=False)
    follows_convolution = arithmetic["name"].isin(_scaling_after_convolutions(graph) if graph else ())
    rows = pd.concat([arithmetic[is_named | follows_convolution], of_type(profile.ops, r"\w*FusedBatchNorm(V\d|Ex)?")])
    rows = rows[~rows["name"].isin(_unfoldable(graph, rows["name"]) if graph else ())]
    if of_type(profile.ops, r".*Grad(V\d)?|.*BackpropFilter.*").empty:  # Batch norm cannot be folded during training.
        tally = format_list([f"{count} {op}" for op, count in rows["op"].value_counts().items()])
        yield from finding_on(
            "unfolded-batch-norm",
            rows,
            f"Batch norm is not folded: {tally} nodes each read and write a whole feature map.",
            "Fold each batch norm into the preceding convolution, as tx.speed_up(graph) does. TensorFlow's optimiser "
            "folds only some of them. A batch norm after an Add or an activation cannot be folded.",
        )


def _unfoldable(graph: Graph, names: Iterable[str]) -> Iterator[str]:
    """Yield the nodes that are separated from a convolution or matrix product by more than scales and shifts."""
    input_dependent = graph.wiring.downstream(graph.inputs)
    for name in input_dependent.intersection(names):
        node = graph[name]
        while node.op in _AFFINE and len(sources := input_dependent.intersection(node.inputs)) == 1:
            node = graph[sources.pop()]
        if not op_category(node.op).applies_weights:
            yield name


def _scaling_after_convolutions(graph: Graph) -> Iterator[str]:
    """Yield the constant scale and shift nodes after each convolution, which are batch norm whatever their names."""
    input_dependent = graph.wiring.downstream(graph.inputs)

    def readers_with_constant(name: str, ops: Container[str]) -> list[str]:
        readers = [graph[reader] for reader in graph.wiring.consumers[name] if graph[reader].op in ops]
        return [reader.name for reader in readers if input_dependent.intersection(reader.inputs) == {name}]

    for name in graph.of_category(Category.CONVOLUTION):
        for scaling in readers_with_constant(name, {"Mul"}):
            yield from (scaling, *readers_with_constant(scaling, {"Add", "AddV2"}))


def unrolled_suppression(profile: Measurements) -> Findings:
    ops, suppressions = profile.ops, of_type(profile.ops, r"Non_?Max_?Suppression.*")
    if len(suppressions) < _MIN_UNROLLED_CLASSES:
        return
    levels = zip(*(name.split("/")[:-1] for name in suppressions["name"]), strict=False)
    shared = [level[0] for level in takewhile(lambda level: len(set(level)) == 1, levels)]
    # Include the batching and padding around the per-class nodes, which are in the same suppression scope.
    depth = next((index + 1 for index, part in enumerate(shared) if "suppress" in part.lower()), len(shared))
    rows = ops[ops["name"].str.contains("/".join(shared[:depth]) + "/", regex=False)] if depth else suppressions
    yield from finding_on(
        "unrolled-nms",
        rows,
        f"Non-max suppression runs separately for each of {len(suppressions)} classes, in {len(rows):,} small nodes.",
        "Use one tf.image.non_max_suppression for all classes, and offset the boxes so that classes never overlap."
        if suppressions["op"].str.isupper().all()  # These are TFLite ops, and its converter rejects the combined op.
        else "Use one tf.image.combined_non_max_suppression for all classes, and raise its score_threshold.",
    )


def _early_casts(profile: Measurements) -> pd.DataFrame:
    """Return the costly casts before the first resize, provided that no convolution runs before that resize."""
    ops = profile.ops.sort_values("start_ms", kind="stable").reset_index(drop=True)
    resizes = of_type(ops, op_types.RESIZES.pattern)
    earlier = ops.iloc[: min(resizes.index, default=0)]
    if earlier.empty or Category.CONVOLUTION in map(op_category, earlier["op"].unique()):
        return ops.iloc[:0]
    casts, resize = of_type(earlier, "Cast"), resizes.iloc[0]
    column = "memory_bytes" if resize["memory_bytes"] > 0 else "time_ms"
    return casts[casts[column] > _MIN_CAST_TO_RESIZE_RATIO * float(resize[column])]


def cast_before_resize(profile: Measurements) -> Findings:
    rows = _early_casts(profile)
    size = f", which allocates {format_si(rows['memory_bytes'].sum(), 'B')}" if rows["memory_bytes"].sum() else ""
    yield from finding_on(
        "cast-before-resize",
        rows,
        f"The full-size image is cast before it is resized{size}.",
        "Resize first: tf.image.resize accepts uint8 and returns float32. Or feed images at the model's input size.",
    )


def _is_quantised(profile: Measurements, graph: Graph | None) -> bool:
    kernels = [*profile.ops["op"].unique(), *(profile.delegation.kernels.values() if profile.delegation else ())]
    return bool(graph and graph.packaging.quantization) or any(map(_INT8_KERNEL.search, kernels))


def heavy_nodes(profile: Measurements, graph: Graph | None) -> Findings:
    ops = profile.ops[~profile.ops["name"].isin(profile.delegation.fallback if profile.delegation else [])]
    peers = ops.groupby("op")["time_ms"]
    has_peers = peers.transform("size") >= np.where(ops["share"] >= _DOMINANT_SHARE, _MIN_PEERS_IF_DOMINANT, _MIN_PEERS)
    is_outlier = has_peers & (ops["time_ms"] >= _MIN_RATIO_TO_MEDIAN * peers.transform("median"))
    rows = ops[is_outlier & (ops["share"] >= _MIN_HEAVY_SHARE)].sort_values("time_ms", ascending=False)
    int8_advice = "" if _is_quantised(profile, graph) else " tx.speed_up(graph) also tries int8."
    yield from finding_on(
        "heavy-nodes",
        rows,
        f"Some nodes are much slower than other nodes of the same op type: {format_list(rows['name'].tolist())}.",
        "Reduce their work: use fewer output channels (classes × anchors in a box predictor), a smaller input, or a "
        f"depthwise-separable convolution.{int8_advice}",
    )


def conversions(profile: Measurements) -> Findings:
    ops = profile.ops[~profile.ops["name"].isin(_early_casts(profile)["name"])]
    for conversion, (pattern, remedy) in _CONVERSIONS.items():
        rows = of_type(ops, pattern)
        nodes = format_count(len(rows), f"{conversion} node")
        message = f"The model converts data between dtypes or layouts in {nodes}."
        yield from finding_on(f"{conversion}-overhead", rows, message, remedy, min_share=_MIN_CONVERSION_SHARE)
