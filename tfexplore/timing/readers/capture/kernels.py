"""Assigns a name and an op type to each kernel that ran on a GPU or other device."""

import re
from functools import lru_cache

from tfexplore.runtime.backend import OpEvent
from tfexplore.timing.readers.capture.spans import NODE_AND_TYPE, Span

_COPIES = {
    "CopyToDevice": r"Memcpy ?H(2|to)D.*",
    "CopyToHost": r"Memcpy ?D(2|to)H.*",
    "CopyOnDevice": r"Memcpy ?([DP](2|to)[DP]|Other).*",
    "Memset": r"Memset( .*)?",
}
# The op type for the words in the name of an XLA instruction or a kernel. The first match is used.
_WORK = {
    "Convolution": r"conv([123]d|olution|olve)?|fprop|dgrad|wgrad|winograd",
    "Attention": r"fmha|sdpa|flash",
    "MatMul": r"\w*gemm\w*|dot|(batch)?matmul|cublas\w*|nvjet",
    "Collective": r"nccl\w*|all (reduce|gather|to all)|reduce scatter|collective",
    "Fusion": r"fusion",
    "Transpose": r"transpose|nchwtonhwc\w*|nhwctonchw\w*",
    "CopyOnDevice": r"copy",
    "While": r"while",
    "If": r"conditional",
    "PartitionedCall": r"call",
}


def device_spans(spans: list[Span]) -> list[Span]:
    """Return the spans in the devices' streams, or the XLA ops of a device without streams, such as a TPU.

    The other lanes of a device are derived from its streams, so including them would count work twice.
    """
    on_device = [span for span in spans if span.is_on_device]
    streams = [span for span in on_device if span.lane.startswith("Stream")]
    return streams or [span for span in on_device if span.lane == "XLA Ops"]


@lru_cache(maxsize=4096)
def copy_type(kernel: str) -> str | None:
    return next((op for op, pattern in _COPIES.items() if re.fullmatch(pattern, kernel, re.IGNORECASE)), None)


@lru_cache(maxsize=4096)
def work_type(name: str) -> str | None:
    words = re.sub(r"[\W_]+", " ", name.partition("<")[0].partition(" = ")[0]).lower()
    if "custom call" in words:
        return None
    return next((op for op, pattern in _WORK.items() if re.search(rf"\b({pattern})\b", words)), None)


def kernel_event(span: Span) -> OpEvent:
    """Name a kernel after the node that launched it, or else as scope/XLA instruction/kernel."""
    stats, copy = span.stats, copy_type(span.name)
    node = NODE_AND_TYPE.fullmatch(stats.get("tf_op", ""))
    instruction = stats.get("hlo_op", "")
    if node and not instruction and not copy:
        return OpEvent(node[1], node[2], span.start_us, span.duration_us)
    scope = stats.get("name") or (node[1] if node else stats.get("hlo_module", ""))
    name = "/".join(dict.fromkeys(filter(None, (scope, instruction, span.name))))
    op = copy or work_type(instruction) or work_type(span.name) or "Kernel"
    return OpEvent(name, op, span.start_us, span.duration_us)
