"""Findings on how a model is built."""

from collections.abc import Container, Iterable, Iterator
from itertools import takewhile

import numpy as np
import pandas as pd

from tfexplore.graph import op_types
from tfexplore.graph.graph import Graph
from tfexplore.graph.op_types import Category, op_category
from tfexplore.timing.findings.finding import TimingFinding, finding_on, of_category, of_type
from tfexplore.timing.measurements import Measurements
from tfexplore.utils.formatting import counted, listed, scaled

_AFFINE = op_types.OpSet(r"Mul|Add(V2)?|Sub|BiasAdd|Identity|FusedBatchNorm(V\d)?")


def unfolded_batch_norm(profile: Measurements, graph: Graph | None) -> Iterator[TimingFinding]:
    arithmetic = of_type(profile.ops, r"(_Mkl)?(Mul|Add|AddV2|Sub|Rsqrt)")
    is_named = arithmetic["name"].str.contains(r"batch_?norm|(?:^|[/_])bn\d*[/_]", case=False)
    is_placed = arithmetic["name"].isin(_scaling_after_convolutions(graph) if graph else ())
    rows = pd.concat([arithmetic[is_named | is_placed], of_type(profile.ops, r"\w*FusedBatchNorm(V\d|Ex)?")])
    rows = rows[~rows["name"].isin(_not_after_weights(graph, rows["name"]) if graph else ())]
    if of_type(profile.ops, r".*Grad(V\d)?|.*BackpropFilter.*").empty:  # in training it cannot be folded
        tally = listed([f"{count} {op}" for op, count in rows["op"].value_counts().items()])
        yield from finding_on(
            "unfolded-batch-norm",
            rows,
            f"Batch norm is not folded: {tally} nodes each pass over a whole feature map.",
            "Fold each into the convolution before it, as tx.speed_up(graph) does. TensorFlow's own optimizer "
            "folds only some, and one that follows an Add or an activation has no weights to fold into.",
        )


def _not_after_weights(graph: Graph, names: Iterable[str]) -> Iterator[str]:
    """Those that something other than a scale or a shift parts from the last convolution or matrix product."""
    fed = graph.wiring.downstream(graph.inputs)
    for name in fed.intersection(names):
        node = graph[name]
        while node.op in _AFFINE and len(sources := fed.intersection(node.inputs)) == 1:
            node = graph[sources.pop()]
        if not op_category(node.op).applies_weights:
            yield name


def _scaling_after_convolutions(graph: Graph) -> Iterator[str]:
    """A convolution times a constant, plus a constant: batch norm under any name."""
    fed = graph.wiring.downstream(graph.inputs)

    def follows(name: str, ops: Container[str]) -> list[str]:
        readers = [graph[reader] for reader in graph.wiring.consumers[name] if graph[reader].op in ops]
        return [reader.name for reader in readers if fed.intersection(reader.inputs) == {name}]

    for name in graph.of_category(Category.CONVOLUTION):
        for scaling in follows(name, {"Mul"}):
            yield from (scaling, *follows(scaling, {"Add", "AddV2"}))


def unrolled_suppression(profile: Measurements, graph: Graph | None) -> Iterator[TimingFinding]:
    ops, suppressions = profile.ops, of_type(profile.ops, r"Non_?Max_?Suppression.*")
    if len(suppressions) < 5:
        return
    levels = zip(*(name.split("/")[:-1] for name in suppressions["name"]), strict=False)
    shared = [level[0] for level in takewhile(lambda level: len(set(level)) == 1, levels)]
    # The batching and padding around the per-class work is named for the same job, and goes with it.
    depth = next((index + 1 for index, part in enumerate(shared) if "suppress" in part.lower()), len(shared))
    rows = ops[ops["name"].str.contains("/".join(shared[:depth]) + "/", regex=False)] if depth else suppressions
    yield from finding_on(
        "unrolled-nms",
        rows,
        f"Non-max suppression is unrolled for {len(suppressions)} classes, into {len(rows):,} small nodes.",
        "Use one tf.image.non_max_suppression for all classes, with each class's boxes shifted apart from the others'."
        if suppressions["op"].str.isupper().all()  # TFLite's, whose converter rejects the combined op
        else "Use one tf.image.combined_non_max_suppression for all classes, and raise its score_threshold.",
    )


def _early_casts(profile: Measurements) -> pd.DataFrame:
    """Casts before the first resize, and before any convolution, whose result is larger than the resize's."""
    ops = profile.ops.sort_values("start_ms", kind="stable").reset_index(drop=True)
    resizes, convolutions = of_type(ops, op_types.RESIZES.pattern), of_category(ops, Category.CONVOLUTION)
    if resizes.empty or (len(convolutions) and convolutions.index[0] < resizes.index[0]):
        return ops.iloc[:0]
    casts, resize = of_type(ops.iloc[: resizes.index[0]], "Cast"), resizes.iloc[0]
    measure = "memory_bytes" if resize["memory_bytes"] > 0 else "time_ms"
    larger: pd.DataFrame = casts[casts[measure] > 2 * resize[measure]]
    return larger


def cast_before_resize(profile: Measurements, graph: Graph | None) -> Iterator[TimingFinding]:
    rows = _early_casts(profile)
    size = f", which makes {scaled(rows['memory_bytes'].sum(), 'B')}" if rows["memory_bytes"].sum() else ""
    yield from finding_on(
        "cast-before-resize",
        rows,
        f"The full-size image is cast before it is resized{size}.",
        "Resize first: tf.image.resize takes uint8 and gives float32. Or feed images at the model's own size.",
    )


def heavy_nodes(profile: Measurements, graph: Graph | None) -> Iterator[TimingFinding]:
    ops = profile.ops[~profile.ops["name"].isin(profile.delegation.fallback if profile.delegation else [])]
    peers = ops.groupby("op")["time_ms"]
    has_peers = peers.transform("size") >= np.where(ops["share"] >= 0.5, 3, 8)
    is_outlier = has_peers & (ops["time_ms"] >= 5 * peers.transform("median"))
    rows = ops[is_outlier & (ops["share"] >= 0.1)].sort_values("time_ms", ascending=False)
    yield from finding_on(
        "heavy-nodes",
        rows,
        f"Far slower than others of their type: {listed(rows['name'].tolist())}.",
        "Shrink these first: fewer output channels (classes × anchors in a predictor), a smaller input to them, or a "
        "depthwise-separable convolution. tx.speed_up(graph) tries them in int8.",
    )


def conversions(profile: Measurements, graph: Graph | None) -> Iterator[TimingFinding]:
    conversions_by_name = {
        "cast": (
            r"Cast|Convert( .*)?",
            "Keep neighbouring ops in one type, and feed the type that the model computes in.",
        ),
        "transpose": (
            r"(_Mkl)?(Conjugate)?Transpose( \(.*)?",
            "Keep one layout throughout; on CPUs and in LiteRT that is NHWC.",
        ),
        "quantise": (
            r"(De|Re)?Quantize(V2|Linear|DownAndShrinkRange)?|RequantizationRange",
            "Quantise the whole model, with a representative_dataset and int8 inputs and outputs, so that values "
            "stay integers between ops.",
        ),
    }
    ops = profile.ops[~profile.ops["name"].isin(_early_casts(profile)["name"])]
    for conversion, (pattern, remedy) in conversions_by_name.items():
        rows = of_type(ops, pattern)
        message = f"Time goes into changing the form of data, in {counted(len(rows), f'{conversion} node')}."
        yield from finding_on(f"{conversion}-overhead", rows, message, remedy, least=0.05)
