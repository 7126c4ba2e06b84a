"""What an expert would point out in a profile. A finding states the time at stake, never a speed-up."""

from collections.abc import Callable, Iterator

import pandas as pd

from tfexplore.graph.graph import Graph
from tfexplore.timing.findings import delegates, device, input_pipeline, measurement, model
from tfexplore.timing.findings.finding import TimingFinding
from tfexplore.timing.measurements import Measurements, Unit

RULES: list[Callable[[Measurements, Graph | None], Iterator[TimingFinding]]] = [
    model.unfolded_batch_norm,
    model.unrolled_suppression,
    model.cast_before_resize,
    model.heavy_nodes,
    model.conversions,
    delegates.flex_fallback,
    delegates.delegates,
    device.idle_device,
    measurement.measurement,
]
INPUT_RULES: list[Callable[[Measurements], Iterator[TimingFinding]]] = [
    input_pipeline.serial_map,
    input_pipeline.no_prefetch,
    input_pipeline.oversized_decode,
    input_pipeline.dominant_step,
]


def findings_of(profile: Measurements, graph: Graph | None) -> pd.DataFrame:
    found = [finding for rule in RULES for finding in rule(profile, graph)] if profile.unit is Unit.INFERENCE else []
    if slow := input_pipeline.worth_judging(profile):
        found += [finding for rule in INPUT_RULES for finding in rule(slow)]
    table = pd.DataFrame(found, columns=list(TimingFinding._fields)).astype({"time_ms": float})
    table = table.sort_values("time_ms", ascending=False, kind="stable")
    return table.sort_values("rule", key=lambda rules: rules == measurement.WARM_UP, kind="stable", ignore_index=True)
