"""What an expert would point out in a profile. A finding states the time at stake, never a speed-up."""

from collections.abc import Callable, Container, Iterable, Iterator
from itertools import takewhile
from typing import NamedTuple

import pandas as pd

from tfexplore.graph import op_types
from tfexplore.graph.graph import Graph
from tfexplore.graph.op_types import Category, op_category
from tfexplore.timing.measurements import Measurements, Wait
from tfexplore.wording import counted, listed, milliseconds, percent, scaled

_WORTH_SAYING = 0.03  # of op time
_AFFINE = op_types.OpSet(r"Mul|Add(V2)?|Sub|BiasAdd|Identity|FusedBatchNorm(V\d)?")
_WARM_UP = "slow-warm-up"  # paid once, so it comes last however large
ON_THE_MEASUREMENT = ("noisy-measurement", "profiling-overhead", _WARM_UP)
_FLEX = r"TfLiteFlexDelegate|Flex[A-Z]\w*"


class TimingFinding(NamedTuple):
    rule: str
    time_ms: float
    nodes: list[str]
    message: str
    remedy: str


def findings_of(profile: Measurements, graph: Graph | None) -> pd.DataFrame:
    found = [finding for rule in RULES for finding in rule(profile, graph)]
    table = pd.DataFrame(found, columns=list(TimingFinding._fields)).astype({"time_ms": float})
    table = table.sort_values("time_ms", ascending=False, kind="stable")
    return table.sort_values("rule", key=lambda rules: rules == _WARM_UP, kind="stable", ignore_index=True)


def _of_type(ops: pd.DataFrame, pattern: str) -> pd.DataFrame:
    types = ops["op"].drop_duplicates()
    return ops[ops["op"].isin(types[types.str.fullmatch(pattern, case=False)])]


def _of_category(ops: pd.DataFrame, category: Category) -> pd.DataFrame:
    return ops[ops["op"].isin([op for op in ops["op"].unique() if op_category(op) is category])]


def _about(
    rule: str, rows: pd.DataFrame, message: str, remedy: str, least: float = _WORTH_SAYING
) -> Iterator[TimingFinding]:
    """A finding on these rows, if they cost enough to matter."""
    if len(rows) and (share := rows["share"].sum()) >= least:
        names = rows.sort_values("time_ms", ascending=False)["name"].tolist()
        yield TimingFinding(
            rule, float(rows["time_ms"].sum()), names, f"{message} That is {percent(share)} of op time.", remedy
        )


def unfolded_batch_norm(profile: Measurements, graph: Graph | None) -> Iterator[TimingFinding]:
    arithmetic = _of_type(profile.ops, r"(_Mkl)?(Mul|Add|AddV2|Sub|Rsqrt)")
    is_named = arithmetic["name"].str.contains(r"batch_?norm|(?:^|[/_])bn\d*[/_]", case=False)
    is_placed = arithmetic["name"].isin(_scaling_after_convolutions(graph) if graph else ())
    rows = pd.concat([arithmetic[is_named | is_placed], _of_type(profile.ops, r"\w*FusedBatchNorm(V\d|Ex)?")])
    rows = rows[~rows["name"].isin(_not_after_weights(graph, rows["name"]) if graph else ())]
    if _of_type(profile.ops, r".*Grad(V\d)?|.*BackpropFilter.*").empty:  # in training it cannot be folded
        tally = listed([f"{count} {op}" for op, count in rows["op"].value_counts().items()])
        yield from _about(
            "unfolded-batch-norm",
            rows,
            f"Batch norm is not folded: {tally} nodes each pass over a whole feature map.",
            "Fold each into the convolution before it, as tf.lite.TFLiteConverter does. TensorFlow's own optimizer "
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
    ops, suppressions = profile.ops, _of_type(profile.ops, r"Non_?Max_?Suppression.*")
    if len(suppressions) < 5:
        return
    levels = zip(*(name.split("/")[:-1] for name in suppressions["name"]), strict=False)
    shared = [level[0] for level in takewhile(lambda level: len(set(level)) == 1, levels)]
    # The batching and padding around the per-class work is named for the same job, and goes with it.
    depth = next((index + 1 for index, part in enumerate(shared) if "suppress" in part.lower()), len(shared))
    rows = ops[ops["name"].str.contains("/".join(shared[:depth]) + "/", regex=False)] if depth else suppressions
    yield from _about(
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
    resizes, convolutions = _of_type(ops, op_types.RESIZES.pattern), _of_category(ops, Category.CONVOLUTION)
    if resizes.empty or (len(convolutions) and convolutions.index[0] < resizes.index[0]):
        return ops.iloc[:0]
    casts, resize = _of_type(ops.iloc[: resizes.index[0]], "Cast"), resizes.iloc[0]
    measure = "memory_bytes" if resize["memory_bytes"] > 0 else "time_ms"
    larger: pd.DataFrame = casts[casts[measure] > 2 * resize[measure]]
    return larger


def cast_before_resize(profile: Measurements, graph: Graph | None) -> Iterator[TimingFinding]:
    rows = _early_casts(profile)
    size = f", which makes {scaled(rows['memory_bytes'].sum(), 'B')}" if rows["memory_bytes"].sum() else ""
    yield from _about(
        "cast-before-resize",
        rows,
        f"The full-size image is cast before it is resized{size}.",
        "Resize first: tf.image.resize takes uint8 and gives float32. Or feed images at the model's own size.",
    )


def heavy_nodes(profile: Measurements, graph: Graph | None) -> Iterator[TimingFinding]:
    ops = profile.ops
    peers = ops.groupby("op")["time_ms"]
    is_outlier = (peers.transform("size") >= 8) & (ops["time_ms"] >= 5 * peers.transform("median"))
    rows = ops[is_outlier & (ops["share"] >= 0.1)].sort_values("time_ms", ascending=False)
    yield from _about(
        "heavy-nodes",
        rows,
        f"Far slower than others of their type: {listed(rows['name'].tolist())}.",
        "Shrink these first: fewer output channels (classes × anchors in a predictor), a smaller input to them, or a "
        "depthwise-separable convolution.",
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
        rows = _of_type(ops, pattern)
        message = f"Time goes into changing the form of data, in {counted(len(rows), f'{conversion} node')}."
        yield from _about(f"{conversion}-overhead", rows, message, remedy, least=0.05)


def flex_fallback(profile: Measurements, graph: Graph | None) -> Iterator[TimingFinding]:
    rows = _of_type(profile.ops, _FLEX)
    yield from _about(
        "flex-fallback",
        rows,
        f"TFLite falls back to TensorFlow's own kernels, which no accelerator takes, in {counted(len(rows), 'row')}.",
        "Convert without SELECT_TF_OPS: the converter then names the ops that it lacks. Write those with ops that it "
        "has, or move them out of the model.",
        least=0.005,
    )


def delegates(profile: Measurements, graph: Graph | None) -> Iterator[TimingFinding]:
    ops = profile.ops.drop(_of_type(profile.ops, _FLEX).index)
    opaque = _of_type(ops, r"(?!ModifyGraph)[^/]*Delegate(V\d)?|edgetpu-custom-op")
    delegated = ops.index.isin(opaque.index) | ops["name"].str.startswith(("Delegate/", "[Delegate]"))
    if not delegated.any():
        return
    yield from _about(
        "opaque-delegate",
        opaque,
        f"{listed(opaque['op'].unique().tolist())} hides its ops, in {counted(len(opaque), 'row')}.",
        "Profile once without the delegate to see each op. Current XNNPACK and GPU delegates list their kernels.",
    )
    left = ops[~delegated]
    types = listed(left.groupby("op")["time_ms"].sum().nlargest(20).index.tolist())
    yield from _about(
        "delegate-fallback",
        left,
        f"The delegate left {counted(len(left), 'op')} to the CPU's own kernels: {types}.",
        "Replace them with ops that the delegate supports, or move them out of the model. The benchmark's "
        "--require_full_delegation=true fails until none is left.",
        least=0.005,
    )


_WAITS = {
    Wait.INPUT: (
        "waiting for input: the host prepares the next batch, or runs other Python, before it sends it",
        "Prepare batches ahead: map with num_parallel_calls=tf.data.AUTOTUNE, cache what is fixed, and end with "
        "prefetch(tf.data.AUTOTUNE).",
    ),
    Wait.COPIES: (
        "waiting for copies between the host and the device",
        "Copy less: send uint8 and cast on the device, and fetch results only every few steps.",
    ),
    Wait.LAUNCHES: (
        "in short gaps between kernels, which the host launches more slowly than the device runs them",
        "Give each launch more work: a larger batch, jit_compile=True, or steps_per_execution in Keras.",
    ),
    Wait.HOST: (
        "in long gaps where the capture shows neither input nor copies",
        "Look at the Python between the steps, such as callbacks, logging and .numpy(), with python_tracer_level=1.",
    ),
}


def idle_device(profile: Measurements, graph: Graph | None) -> Iterator[TimingFinding]:
    if (device := profile.device) is None:
        return
    waiting_ms, step_ms = sum(device.waits_ms.values()), device.busy_ms + device.idle_ms
    if waiting_ms > 0.25 * step_ms:
        cause = max(device.waits_ms, key=device.waits_ms.__getitem__)
        how, remedy = _WAITS[Wait(cause)]
        message = f"The device computes nothing for {percent(waiting_ms / step_ms)} of each step. "
        message += f"It spends {milliseconds(device.waits_ms[cause])} {how}."
        yield TimingFinding("idle-device", waiting_ms, [], message, remedy)


def measurement(profile: Measurements, graph: Graph | None) -> Iterator[TimingFinding]:
    latency, spread, profiled = profile.latency_ms, profile.spread, profile.profiled_latency_ms
    if not latency:
        return
    if spread and spread.std_ms and spread.std_ms > 0.15 * spread.mean_ms:
        message = f"The measurement is noisy: runs deviate by {percent(spread.std_ms / spread.mean_ms)} of the mean."
        remedy = (
            "Close other programs, fix the CPU's frequency, pin cores with taskset, and warm up and run for longer."
        )
        yield TimingFinding("noisy-measurement", spread.std_ms, [], message, remedy)
    if profile.warmup_ms and profile.warmup_ms > 5 * latency:
        message = f"The first inference takes {milliseconds(profile.warmup_ms)}, "
        message += f"{profile.warmup_ms / latency:.0f} times the rest. This is paid once."
        remedy = "Run one inference at start-up, before real requests come."
        yield TimingFinding(_WARM_UP, profile.warmup_ms - latency, [], message, remedy)
    if profiled and profiled > 1.1 * latency:
        message = f"Profiling slows an inference by {percent(profiled / latency - 1)}, which inflates small ops."
        remedy = "Take the latency from the pass without profiling, and use the per-op times only to rank."
        yield TimingFinding("profiling-overhead", profiled - latency, [], message, remedy)


RULES: list[Callable[[Measurements, Graph | None], Iterator[TimingFinding]]] = [
    unfolded_batch_norm,
    unrolled_suppression,
    cast_before_resize,
    heavy_nodes,
    conversions,
    flex_fallback,
    delegates,
    idle_device,
    measurement,
]
