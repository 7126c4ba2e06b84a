"""Findings on a device that waits."""

from collections.abc import Iterator

from tfexplore.graph.graph import Graph
from tfexplore.timing.findings.finding import TimingFinding
from tfexplore.timing.measurements import Measurements, Wait
from tfexplore.utils.formatting import milliseconds, percent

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
