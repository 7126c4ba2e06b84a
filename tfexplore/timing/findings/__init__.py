"""Rules that detect performance problems in a profile. Each finding states a cost, and never predicts a speed-up."""

import pandas as pd

from tfexplore.findings import Finding, findings_table
from tfexplore.graph.graph import Graph
from tfexplore.timing.findings import delegates, device, input_pipeline, measurement, model
from tfexplore.timing.findings.finding import Cost
from tfexplore.timing.measurements import Measurements, Unit

RULES = [
    model.unrolled_suppression,
    model.cast_before_resize,
    model.conversions,
    delegates.flex_fallback,
    delegates.delegates,
    device.idle_device,
    measurement.measurement,
]
INPUT_RULES = [
    input_pipeline.serial_map,
    input_pipeline.no_prefetch,
    input_pipeline.oversized_decode,
    input_pipeline.dominant_step,
]


def findings_of(profile: Measurements, graph: Graph | None) -> list[Finding[Cost]]:
    """Return the findings, largest cost first. A slow warm-up is always last, because it happens only once."""
    found: list[Finding[Cost]] = []
    if profile.unit is Unit.INFERENCE:
        found += [*model.unfolded_batch_norm(profile, graph), *model.heavy_nodes(profile, graph)]
        found += [finding for rule in RULES for finding in rule(profile)]
    if pipeline := input_pipeline.pipeline_to_check(profile):
        found += [finding for rule in INPUT_RULES for finding in rule(pipeline)]
    return sorted(found, key=lambda finding: (finding.rule == measurement.WARM_UP, -finding.evidence.time_ms))


def as_table(findings: list[Finding[Cost]]) -> pd.DataFrame:
    return findings_table(findings, {"rule": str, "time_ms": float, "nodes": object, "message": str, "remedy": str})
