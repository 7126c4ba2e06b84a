"""Aggregates the individual node executions in a trace into a Profile."""

import re
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from operator import attrgetter

import numpy as np
import pandas as pd

from tfexplore.graph import op_types
from tfexplore.runtime.backend import OpEvent
from tfexplore.timing.profile import Profile
from tfexplore.timing.tables import ops_table
from tfexplore.utils.formatting import milliseconds, percent

STEP_MARKER = "_SOURCE"  # TensorFlow runs this node once in each step.


def profile_of(name: str, events: Sequence[OpEvent], step_starts: Sequence[float] = ()) -> Profile:
    """Return the times per step. Without `step_starts`, all the events count as one step."""
    table = pd.DataFrame(events, columns=list(OpEvent._fields)).sort_values("start_us", kind="stable")
    starts = np.sort(step_starts) if step_starts else table["start_us"].to_numpy()[:1]
    steps = len(starts)
    step = (np.searchsorted(starts, table["start_us"], "right") - 1).clip(0)
    table = table.assign(step=step, offset=(table["start_us"] - starts[step]).clip(lower=0))
    nodes = table.groupby("name", sort=False)
    offsets = table.drop_duplicates(["name", "step"]).groupby("name", sort=False)["offset"].mean()
    time_ms = nodes["duration_us"].sum(min_count=1) / steps / 1000
    total = float(time_ms.sum())
    ops = ops_table(
        time_ms.index.tolist(),
        nodes["op"].first().tolist(),
        total,
        start_ms=offsets / 1000,
        time_ms=time_ms,
        calls=nodes.size() / steps,
        call_ms=nodes["duration_us"].mean() / 1000,
        memory_bytes=nodes["memory_bytes"].last(),
    )
    return Profile(name, ops, total, complete=True, node_count=len(ops), iterations=steps)


def profile_of_devices(name: str, devices: Mapping[str, Sequence[OpEvent]]) -> Profile:
    """Return the profile of events that are grouped by device, counting each GPU kernel once.

    A trace lists each GPU kernel three times: under stream:all, under its own stream, and where it was launched.
    """
    markers = max(([e.start_us for e in own if e.name == STEP_MARKER] for own in devices.values()), key=len)
    kernels = [event for device, own in devices.items() if "stream:all" in device for event in own]
    if not kernels:
        return profile_of(name, without_callers([event for own in devices.values() for event in own]), markers)
    profile = profile_of(name, kernels, markers)
    host = sum(e.duration_us for device, own in devices.items() if "stream:" not in device for e in own)
    profile.notes.append(
        "GPU kernels are counted once, from stream:all. The table excludes "
        f"{milliseconds(host / 1000 / max(1, len(markers)))} per step on the host (launches, copies and CPU ops)."
    )
    return profile


def without_callers(events: Sequence[OpEvent]) -> list[OpEvent]:
    """Remove the calls and loops whose bodies have their own events, so that no time is counted twice."""
    callers = {op for op in {event.op for event in events} if op in op_types.RUNNING_FUNCTIONS}
    plain = sorted((e for e in events if e.op not in callers), key=attrgetter("start_us")) if callers else []
    starts = [event.start_us for event in plain]
    with_traced_body: set[str] = set()
    for caller in (event for event in events if event.op in callers and event.name not in with_traced_body):
        during = plain[bisect_left(starts, caller.start_us) : bisect_left(starts, caller.end_us)]
        if _has_body_among(caller, during) if caller.op in op_types.WHILES else during:
            with_traced_body.add(caller.name)
    return [event for event in events if event.name not in with_traced_body or event.op not in callers]


def _has_body_among(loop: OpEvent, events: Sequence[OpEvent]) -> bool:
    """Return whether the events that ran during a loop include the loop's body.

    A Session does not trace a loop's body, so the events may only have run in parallel with the loop. The events of a
    body either repeat or are in the loop's scope.
    """
    names = {event.name for event in events}
    scopes = {name[: slash.start()] for name in names for slash in re.finditer("/", name)}
    return len(names) < len(events) or any(f"/{loop.name}".endswith(f"/{scope}") for scope in scopes)


def note_missing_time(profile: Profile, running_us: float) -> None:
    """Add a note if the rows account for less than half of `running_us`, the model's time over all steps."""
    rows_us = 1000 * (profile.op_time_ms or 0) * (profile.iterations or 1)
    if rows_us < 0.5 * running_us:
        profile.notes.insert(
            0,
            f"The rows account for only {percent(rows_us / running_us)} of the {milliseconds(running_us / 1000)} that "
            "the model ran. The rest is overhead, or work that the file does not record as ops.",
        )
