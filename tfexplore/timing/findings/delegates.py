"""Findings on what TFLite's delegates take, and what they leave."""

from collections.abc import Iterator

from tfexplore.graph.graph import Graph
from tfexplore.timing.findings.finding import TimingFinding, finding_on, of_type
from tfexplore.timing.measurements import Measurements
from tfexplore.timing.partitions import KERNEL_ROWS, OPAQUE_DELEGATES
from tfexplore.utils.formatting import counted, listed, milliseconds

_FULL_DELEGATION = "The benchmark's --require_full_delegation=true fails until none is left."
_FLEX = r"TfLiteFlexDelegate|Flex[A-Z]\w*"


def flex_fallback(profile: Measurements, graph: Graph | None) -> Iterator[TimingFinding]:
    rows = of_type(profile.ops, _FLEX)
    yield from finding_on(
        "flex-fallback",
        rows,
        f"TFLite falls back to TensorFlow's own kernels, which no accelerator takes, in {counted(len(rows), 'row')}.",
        "Convert without SELECT_TF_OPS: the converter then names the ops that it lacks. Write those with ops that it "
        "has, or move them out of the model.",
        least=0.005,
    )


def delegates(profile: Measurements, graph: Graph | None) -> Iterator[TimingFinding]:
    ops = profile.ops.drop(of_type(profile.ops, _FLEX).index)
    opaque = of_type(ops, OPAQUE_DELEGATES)
    if delegation := profile.delegation:
        delegated = ~ops["name"].isin(delegation.fallback)
    else:
        delegated = ops["name"].str.startswith(KERNEL_ROWS) | ops.index.isin(opaque.index)
    if not delegated.any():
        return
    yield from finding_on(
        "opaque-delegate",
        opaque,
        f"{listed(opaque['op'].unique().tolist())} hides its ops, in {counted(len(opaque), 'row')}.",
        "Profile once without the delegate to see each op. Current XNNPACK and GPU delegates list their kernels.",
    )
    left = ops[~delegated]
    costs = left.groupby("op")["time_ms"].sum().nlargest(20)
    types = listed([f"{op} ({milliseconds(ms)})" for op, ms in costs.items()])
    message = f"The delegate left {counted(len(left), 'op')} to the CPU's own kernels: {types}."
    if delegation and len(delegation.partitions) > 1:
        message += f" Falling out splits the model into {len(delegation.partitions)} partitions."
    yield from finding_on(
        "delegate-fallback",
        left,
        message,
        "Replace them with ops that the delegate supports, or move them out of the model. "
        + ("It supports more in float than in int8." if delegation else _FULL_DELEGATION),
        least=0.005,
    )
