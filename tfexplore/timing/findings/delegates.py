"""Rules about the ops that a TFLite delegate runs, and the ops that are not delegated."""

from tfexplore.timing.findings.finding import Findings, finding_on, of_type
from tfexplore.timing.measurements import Measurements
from tfexplore.timing.partitions import KERNEL_ROW_PREFIXES, OPAQUE_DELEGATES
from tfexplore.utils.formatting import format_count, format_list, milliseconds

# An op that is not delegated can also split the model and add copies, so even a small share is reported.
_MIN_FALLBACK_SHARE = 0.005
_FULL_DELEGATION = "To check, run benchmark_model with --require_full_delegation=true, which fails if any op is left."
_FLEX = r"TfLiteFlexDelegate|Flex[A-Z]\w*"


def flex_fallback(profile: Measurements) -> Findings:
    rows = of_type(profile.ops, _FLEX)
    yield from finding_on(
        "flex-fallback",
        rows,
        f"TFLite uses Flex ops in {format_count(len(rows), 'row')}. No accelerator can run these TensorFlow kernels.",
        "Convert the model without SELECT_TF_OPS, so that the converter lists the unsupported ops. Replace them with "
        "built-in TFLite ops, or move them out of the model.",
        min_share=_MIN_FALLBACK_SHARE,
    )


def delegates(profile: Measurements) -> Findings:
    ops = profile.ops.drop(of_type(profile.ops, _FLEX).index)
    opaque = of_type(ops, OPAQUE_DELEGATES)
    if delegation := profile.delegation:
        delegated = ~ops["name"].isin(delegation.fallback)
    else:
        delegated = ops["name"].str.startswith(KERNEL_ROW_PREFIXES) | ops.index.isin(opaque.index)
    if not delegated.any():
        return
    yield from finding_on(
        "opaque-delegate",
        opaque,
        f"{format_list(opaque['op'].unique().tolist())} reports only its total time, with no per-op times.",
        "Profile once without the delegate to see each op. Current XNNPACK and GPU delegates list their kernels.",
    )
    fallback = ops[~delegated]
    costs = fallback.groupby("op")["time_ms"].sum().nlargest(20)
    types = format_list([f"{op} ({milliseconds(ms)})" for op, ms in costs.items()])
    message = f"{format_count(len(fallback), 'op')} ran on the built-in CPU kernels instead of the delegate: {types}."
    if delegation and len(delegation.partitions) > 1:
        message += f" This splits the model into {len(delegation.partitions)} partitions."
    yield from finding_on(
        "delegate-fallback",
        fallback,
        message,
        "Replace these ops with ops that the delegate supports, or move them out of the model. "
        + ("The delegate supports more ops in float than in int8." if delegation else _FULL_DELEGATION),
        min_share=_MIN_FALLBACK_SHARE,
    )
