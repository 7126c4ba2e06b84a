"""The rule that detects an idle GPU or other device."""

from tfexplore.findings import Finding
from tfexplore.timing.findings.finding import Cost, Findings
from tfexplore.timing.measurements import Measurements, Wait
from tfexplore.utils.formatting import milliseconds, percent

# A device always has short gaps between kernels, so only a large idle share of a step is reported.
_MAX_IDLE_SHARE = 0.25
# For each cause of idle time: the end of the message, and the remedy.
_WAITS = {
    Wait.INPUT: (
        "waiting for input, while the host prepares the next batch or runs other Python code",
        "Prepare batches in advance: use map(num_parallel_calls=tf.data.AUTOTUNE), cache() the deterministic steps, "
        "and end with prefetch(tf.data.AUTOTUNE).",
    ),
    Wait.COPIES: (
        "waiting for copies between the host and the device",
        "Copy less data: send uint8 images and cast them on the device, and fetch results only every few steps.",
    ),
    Wait.LAUNCHES: (
        "in short gaps between kernels, because the host launches kernels more slowly than the device runs them",
        "Do more work per launch: use a larger batch, jit_compile=True, or steps_per_execution in Keras.",
    ),
    Wait.HOST: (
        "in long gaps where the capture shows neither input nor copies",
        "Profile with python_tracer_level=1 to find slow Python code between steps, such as callbacks or .numpy().",
    ),
}


def idle_device(profile: Measurements) -> Findings:
    if (device := profile.device) is None:
        return
    waiting_ms, step_ms = sum(device.waits_ms.values()), device.busy_ms + device.idle_ms
    if waiting_ms > _MAX_IDLE_SHARE * step_ms:
        cause = max(device.waits_ms, key=device.waits_ms.__getitem__)
        how, remedy = _WAITS[Wait(cause)]
        # A device that is copying counts as busy, so that time is not part of the idle time.
        state, lost_ms = (
            ("only copies data", device.waits_ms[cause]) if cause == Wait.COPIES else ("is idle", device.idle_ms)
        )
        message = f"The device {state} for {percent(lost_ms / step_ms)} of each step. "
        message += f"It spends {milliseconds(device.waits_ms[cause])} {how}."
        yield Finding("idle-device", message, remedy, Cost(lost_ms))
