"""Reads the op events in TensorFlow's StepStats, from a file or from a traced run."""

import math
import re

from tfexplore.protos.messages import NodeExecStats, StepStats
from tfexplore.runtime.backend import OpEvent


def events_by_device(step_stats: StepStats) -> dict[str, list[OpEvent]]:
    devices = {device.device: list(map(_event, device.node_stats)) for device in step_stats.dev_stats}
    # Newer TensorFlow adds the profiler's own view of the same work, as /host:CPU.
    return {device: own for device, own in devices.items() if own and not device.startswith("/host:")}


def _event(node: NodeExecStats) -> OpEvent:
    name, _, op = node.node_name.partition(":")  # A GPU stream writes "name:op".
    label = re.search(r" = (\w+)\(", node.timeline_label)
    op = label[1] if label else op.partition("#")[0]
    memory = sum(allocator.total_bytes for allocator in node.memory) if node.memory else math.nan
    return OpEvent(name, op or "unknown", node.all_start_micros, node.all_end_rel_micros, memory)
