"""Findings on the measurement itself."""

from collections.abc import Iterator

from tfexplore.graph.graph import Graph
from tfexplore.timing.findings.finding import TimingFinding
from tfexplore.timing.measurements import Measurements
from tfexplore.utils.formatting import milliseconds, percent

WARM_UP = "slow-warm-up"  # paid once, so it comes last however large
ON_THE_MEASUREMENT = ("noisy-measurement", "profiling-overhead", WARM_UP)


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
        yield TimingFinding(WARM_UP, profile.warmup_ms - latency, [], message, remedy)
    if profiled and profiled > 1.1 * latency:
        message = f"Profiling slows an inference by {percent(profiled / latency - 1)}, which inflates small ops."
        remedy = "Take the latency from the pass without profiling, and use the per-op times only to rank."
        yield TimingFinding("profiling-overhead", profiled - latency, [], message, remedy)
