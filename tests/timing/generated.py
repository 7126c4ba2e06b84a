"""Builds small logs, traces and captures whose timings are known exactly."""

import json
from typing import NamedTuple

import tfexplore as tx
from tfexplore.protos.messages import XSpace

HEADER = "[node type] [first] [avg ms] [%] [cdf%] [mem KB] [times called] [Name]"
CLEAN = [(op, ms, f"layer_{n}/{op}") for n in range(10) for op, ms in (("Conv2D", 1 + n / 10), ("Relu", 0.1))]
HOST, GPU = "/host:CPU", "/device:GPU:0"


def table_of(rows):
    """Return a complete benchmark table. Each row is an op type, a time in ms and a name."""
    total = sum(ms for _, ms, _ in rows)
    lines = [f"{op} {ms} {ms} {100 * ms / total:.3f}% 100.000% 0.000 1 {name}" for op, ms, name in rows]
    return "\n".join([HEADER, *lines, f"{len(rows)} nodes observed\n"])


def log_of(rows, preamble=""):
    return tx.load_profile(f"{preamble}\n{table_of(rows)}")


class Event(NamedTuple):
    name: str
    start_ms: float
    duration_ms: float
    stats: dict | None = None
    lane: str = "main"
    process: str = HOST


def repeated(events, count, period_ms):
    return [event._replace(start_ms=event.start_ms + n * period_ms) for n in range(count) for event in events]


def chrome_trace(events):
    processes = list(dict.fromkeys(event.process for event in events))
    lanes = list(dict.fromkeys((event.process, event.lane) for event in events))
    records = []
    for tid, (process, lane) in enumerate(lanes):
        ids = {"pid": processes.index(process), "tid": tid}
        records.append({"ph": "M", "name": "process_name", "args": {"name": process}, **ids})
        records.append({"ph": "M", "name": "thread_name", "args": {"name": lane}, **ids})
        for event in events:
            if (event.process, event.lane) == (process, lane):
                times = {"ts": 1000 * event.start_ms, "dur": 1000 * event.duration_ms}
                records.append({"ph": "X", "name": event.name, "args": event.stats or {}, **ids, **times})
    return json.dumps({"traceEvents": records}).encode()


def xplane(events):
    space = XSpace()
    for process in dict.fromkeys(event.process for event in events):
        plane = space.planes.add(name=process)
        own = [event for event in events if event.process == process]
        lines = {lane: plane.lines.add(name=lane) for lane in dict.fromkeys(event.lane for event in own)}
        stat_names = list(dict.fromkeys(name for event in own for name in event.stats or {}))
        for key, name in enumerate(stat_names):
            plane.stat_metadata[key].name = name
        for key, event in enumerate(own):
            plane.event_metadata[key].name = event.name
            times = {"offset_ps": round(1e9 * event.start_ms), "duration_ps": round(1e9 * event.duration_ms)}
            record = lines[event.lane].events.add(metadata_id=key, **times)
            for name, value in (event.stats or {}).items():
                record.stats.add(metadata_id=stat_names.index(name), str_value=str(value))
    return space.SerializeToString()
