"""Rules about the quality of the measurement, rather than about the model."""

from tfexplore.findings import Finding
from tfexplore.timing.findings.finding import Cost, Findings
from tfexplore.timing.measurements import Measurements
from tfexplore.utils.formatting import milliseconds, percent

WARM_UP = "slow-warm-up"
MEASUREMENT_RULES = ("noisy-measurement", "profiling-overhead", WARM_UP)

# A larger standard deviation, relative to the mean, hides the gain from a typical optimisation.
_MAX_RELATIVE_STD = 0.15
# The first inference is always somewhat slower, so only a large multiple of the latency is reported.
_MAX_WARM_UP_RATIO = 5
# Above this ratio of profiled to normal latency, the profiler's fixed cost per op distorts the times of small ops.
_MAX_PROFILING_RATIO = 1.1


def measurement(profile: Measurements) -> Findings:
    latency, spread, profiled = profile.latency_ms, profile.spread, profile.profiled_latency_ms
    if not latency:
        return
    if spread and spread.std_ms and spread.std_ms > _MAX_RELATIVE_STD * spread.mean_ms:
        yield Finding(
            "noisy-measurement",
            f"The latency is noisy: its standard deviation is {percent(spread.std_ms / spread.mean_ms)} of the mean.",
            "Close other programs, lock the CPU frequency, pin cores with taskset, and use more runs and warm-up.",
            Cost(spread.std_ms, "Standard deviation"),
        )
    if (first_ms := profile.warmup_ms) and first_ms > _MAX_WARM_UP_RATIO * latency:
        yield Finding(
            WARM_UP,
            f"The first inference takes {milliseconds(first_ms)}, {first_ms / latency:.0f} times the usual latency.",
            "Run one inference at start-up, before real requests arrive.",
            Cost(first_ms - latency, "One-time cost"),
        )
    if profiled and profiled > _MAX_PROFILING_RATIO * latency:
        yield Finding(
            "profiling-overhead",
            f"Profiling slows each inference by {percent(profiled / latency - 1)}, so small ops look too slow.",
            "Use the latency that was measured without profiling, and use the per-op times only to rank the ops.",
            Cost(profiled - latency, "Overhead"),
        )
