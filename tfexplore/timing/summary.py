"""The short summary of a profile."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from tfexplore.timing.measurements import Measurements, describe_threads
from tfexplore.utils.formatting import format_list, milliseconds, number


class ProfileSummary(dict[str, Any]):
    """A JSON-serialisable dict of a profile's main figures, which prints as a short report."""

    finding_labels: Sequence[str] = ()  # the labelled cost of each finding, used only for printing

    def __repr__(self) -> str:
        times = {"Latency": self["latency_ms"], "Op time": self["op_time_ms"]}
        times |= {"Device busy": self.get("device_busy_ms"), "Device idle": self.get("device_idle_ms")}
        lines = {label: milliseconds(ms) for label, ms in times.items() if ms is not None}
        lines["Threads"] = describe_threads(self["settings"])
        if rate := self.get("elements_per_s"):
            lines["Input"] = f"{number(rate)} elements per second"
        if (first_ms := self.get("first_element_ms")) is not None:
            lines["First"] = f"{milliseconds(first_ms)} until the first element"
        if stages := self.get("ms_by_stage"):
            lines["Stages"] = format_list([f"{stage} {milliseconds(ms)}" for stage, ms in stages.items()], 12)
        if self["ms_by_op"]:
            lines["Nodes"] = f"{self['nodes']:,}" + ("" if self["complete"] else " listed")
            lines["Ops"] = format_list([f"{op} {milliseconds(ms)}" for op, ms in self["ms_by_op"].items()], 6)
        labelled = zip(self.finding_labels, self["findings"], strict=False)
        findings = [f"{label}. {finding['message']} {finding['remedy']}" for label, finding in labelled]
        figures = [f"{label:<11} {text}" for label, text in lines.items()]
        return "\n".join([self["name"], *figures, *findings, *(f"Note: {note}" for note in self["notes"])])


def summarize(profile: Measurements, findings: pd.DataFrame, finding_labels: Sequence[str]) -> ProfileSummary:
    filtered = ["The rows are filtered, but the latency and op time are for the whole run."]
    device, fed_by = profile.device, profile.fed_by
    stages = {stage.name: stage.time_ms for stage in fed_by.dataset.stages} if fed_by.dataset else {}
    summary = ProfileSummary(
        name=profile.name,
        latency_ms=profile.latency_ms,
        op_time_ms=profile.op_time_ms,
        **({"device_busy_ms": device.busy_ms, "device_idle_ms": device.idle_ms} if device else {}),
        **({"elements_per_s": profile.elements_per_s, "ms_by_stage": stages} if stages else {}),
        **({"first_element_ms": profile.warmup_ms} if profile.dataset and profile.warmup_ms else {}),
        nodes=len(profile.ops),
        complete=profile.complete,
        ms_by_op=profile.by_op().set_index("op")["time_ms"].dropna().to_dict(),
        findings=findings.to_dict("records"),
        settings=profile.settings,
        notes=(filtered if profile.is_filtered else []) + profile.notes,
    )
    summary.finding_labels = finding_labels
    return summary
