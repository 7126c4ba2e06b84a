"""Makes a Profile of what one run printed."""

import re
from typing import Any

import numpy as np
import pandas as pd

from tfexplore.timing.measurements import Spread
from tfexplore.timing.partitions import KERNEL_ROWS
from tfexplore.timing.profile import Profile
from tfexplore.timing.readers.benchmark.dialects import Rows, meaning_of
from tfexplore.timing.readers.benchmark.scanner import MAIN, Figures, Run, Section
from tfexplore.timing.readers.benchmark.table import Table
from tfexplore.timing.tables import ops_table
from tfexplore.utils.formatting import counted, percent

_SUFFIXES = {"k": 1e3, "M": 1e6, "B": 1e9, "T": 1e12}


def profile_of(run: Run, name: str) -> Profile:
    sections = {key: section for key, section in run.sections.items() if any(t.size for t in section.tables)}
    ran = [key for key in sections if key.lower().startswith("subgraph")]
    main = MAIN if MAIN in sections or len(ran) != 1 else ran[0]  # a signature may run only a subgraph
    profile = _section_profile(sections.pop(main, run.sections.get(MAIN, Section())), name)
    profile.subgraphs = {key: _section_profile(section, f"{name}: {key}") for key, section in sections.items()}
    profile.settings = _settings(run)
    _add_wall_time(profile, run)
    if any("Dropping" in remark for remark in run.remarks):
        profile.complete = False
        profile.notes.append(
            "TFLite dropped profile events, so rows are missing. Raise --max_profiling_buffer_entries."
        )
    if profile.subgraphs:
        profile.notes.append(f"Kept apart from the main table, in subgraphs: {'; '.join(profile.subgraphs)}.")
    if profile.ops.empty:
        profile.notes.append(_how_to_get_rows(run, profile))
    return profile


def _section_profile(section: Section, name: str) -> Profile:
    timings = section.timings
    mean = timings.get("avg", timings.get("curr"))
    profile = Profile(name, op_time_ms=mean and mean / 1000, node_count=section.nodes)
    profile.iterations = int(timings["count"]) if timings.get("count") else None
    per_op = [table for table in section.tables if "name" in table.columns and table.size]
    # In 2016, memory tables have the header of time tables but hold kilobytes.
    timed = [table for table in per_op if "memory" not in table.title or "memory" in table.columns]
    if timed:
        _add_rows(profile, sorted(timed, key=lambda table: "run order" not in table.title), timings)
    if by_type := next((table for table in section.tables if "count" in table.columns and table.size), None):
        _add_op_types(profile, by_type)
    return profile


def _add_rows(profile: Profile, tables: list[Table], timings: Figures) -> None:
    table = tables[0]
    columns: dict[str, Any] = table.values()
    if not table.size:
        profile.notes.append(f"Could not read {counted(table.unreadable, 'row')} of the per-op table.")
        return
    profile.complete = _is_whole(columns, profile.node_count, table)
    for top in () if profile.complete else tables[1:2]:
        _extend(columns, top.values())  # a capped Run Order can miss the slowest nodes
    numbers = {key: np.nan_to_num(np.array(values)) for key, values in columns.items() if key not in ("name", "op")}
    avg = numbers["avg" if "avg" in numbers else "avg_per_run"]
    is_total = timings.get("count", 0) > 1 and "avg" not in timings and not timings["same"]
    printed = (numbers["share"] / 100, numbers.get("first"), numbers.get("calls"))
    meaning = meaning_of(Rows(columns["name"], avg, *printed, profile.op_time_ms, profile.iterations, is_total))
    profile.op_time_ms = float(meaning.time_ms.sum()) if profile.complete else meaning.total_ms
    profile.iterations = meaning.iterations
    memory = numbers.get("memory", np.zeros(1))
    profile.ops = ops_table(
        columns["name"],
        columns["op"],
        profile.op_time_ms,
        start_ms=numbers.get("start", np.nan) if numbers.get("start", avg[:0]).any() or len(avg) == 1 else np.nan,
        time_ms=meaning.time_ms,
        calls=meaning.calls,
        call_ms=avg,
        memory_bytes=np.rint(memory * 1000) if memory.any() else np.nan,  # TFLite prints 0 for "not measured"
    )
    profile.notes += filter(None, [meaning.note, *_caveats(profile, table)])


def _is_whole(columns: dict[str, Any], nodes: int | None, table: Table) -> bool:
    if nodes is not None:
        return table.size == nodes
    rounding = 0.0005 * table.size + 0.005
    return not table.unreadable and abs(sum(columns["share"]) - 100) <= rounding


def _extend(columns: dict[str, Any], more: dict[str, Any]) -> None:
    known = set(columns["name"])
    new = [index for index, name in enumerate(more["name"]) if name not in known]
    for key in columns if columns.keys() == more.keys() else ():
        columns[key].extend(more[key][index] for index in new)


def _caveats(profile: Profile, table: Table) -> list[str]:
    notes = []
    if table.unreadable:
        notes.append(f"Could not read {counted(table.unreadable, 'row')} of the per-op table: cut short or garbled.")
    if not profile.complete:
        of_all = f" of {profile.node_count:,}" if profile.node_count else ""
        notes.append(
            f"The table is partial: it lists {len(profile.ops):,}{of_all} nodes, with "
            f"{percent(profile.ops['share'].sum())} of the op time. Shares are of the real total."
        )
    kernels = profile.ops[profile.ops["name"].str.startswith(KERNEL_ROWS)]
    if merged := int((kernels["calls"] > 1).sum()):
        notes.append(
            f"{counted(merged, 'row')} of the delegate ran more than once in an inference. Kernels are numbered from 0 "
            "in each partition, and LiteRT merges those of one number and type, so such a row may hold several layers."
        )
    if any("\ufffd" in name for name in profile.ops["name"].tolist()):
        notes.append("Some names have bytes that are not UTF-8, shown as \ufffd. Save the log as UTF-8 to mend them.")
    return notes


def _add_op_types(profile: Profile, table: Table) -> None:
    """Only a partial profile needs the producer's sums, whose times are rounded down node by node."""
    if profile.complete:
        return
    columns = table.values()
    shares = np.array(columns["share"], float) / 100
    if shares.sum() < 0.99:
        return
    times = np.array(columns.get("avg", np.nan), float)
    profile.op_time_ms = profile.op_time_ms or float(times.sum())
    sums = {"op": columns["op"], "count": np.nan_to_num(np.array(columns["count"], float)).astype(int)}
    profile.op_types = pd.DataFrame(sums | {"time_ms": times, "share": times / (profile.op_time_ms or np.nan)})


def _add_wall_time(profile: Profile, run: Run) -> None:
    wall = run.wall
    timed = run.passes[1] if len(run.passes) > 1 else {}  # the first pass warms up
    latency = next((wall[key] for key in ("inference (avg)", "inference", "no stats") if key in wall), _mean(timed))
    profile.latency_ms = _ms(latency)
    profile.profiled_latency_ms = _ms(wall.get("with stats"))
    warming = run.passes[0] if run.passes else {}
    firsts = (
        wall.get("first inference"),
        wall.get("warmup (first)"),
        warming.get("first"),
        warming.get("curr"),
    )
    profile.warmup_ms = _ms(next((first for first in (*firsts, wall.get("warmup")) if first is not None), None))
    if "inference (std)" in wall:
        timed = {"count": wall.get("count", 0), "avg": latency or 0, "std": wall["inference (std)"]}
    if timed.get("count") and (mean := _ms(_mean(timed))):
        profile.spread = Spread(int(timed["count"]), mean, *(_ms(timed.get(key)) for key in ("std", "min", "max")))


def _mean(figures: Figures) -> float | None:
    return figures.get("avg", figures.get("curr"))


def _ms(microseconds: float | None) -> float | None:
    return None if microseconds is None else round(microseconds / 1000, 9)


def _settings(run: Run) -> dict[str, Any]:
    """The echoed settings under plain names, such as num_threads; and threads, delegate and flops where known."""
    settings: dict[str, Any] = {
        "_".join(re.findall(r"[a-z0-9]+", key.lower())): int(value) if re.fullmatch(r"-?\d{1,18}", value) else value
        for key, value in run.settings.items()
        if value
    }
    if (threads := settings.get("threads_used_for_cpu_inference", settings.get("num_threads"))) is not None:
        settings["threads"] = threads
    for remark in run.remarks:
        if flops := re.search(r"FLOPs estimate: (\d+\.?\d*)([kMBT]?)", remark):
            settings["flops"] = float(flops[1]) * _SUFFIXES.get(flops[2], 1)
        delegate = re.search(r"(?i)(?:applied|delegate for) (?!CPU)(\w+)(?: delegate|\.|$)", remark)
        if delegate and "not be executed" not in remark:
            settings["delegate"] = delegate[1]
        if "XNNPACK delegate for CPU" in remark:
            settings.setdefault("delegate", "XNNPACK")
    return settings


def _how_to_get_rows(run: Run, profile: Profile) -> str:
    if profile.op_types is not None:
        return "The log has only the summary by op type. For each node's time, run with --show_run_order=true."
    elsewhere = (value for key, value in run.settings.items() if re.search("(?i)(output|csv) file", key) and value)
    if file := next(elsewhere, None):
        return f"The log has no per-op table: that was written to {file}. Load that file for the ops."
    if "with stats" in run.wall or "Output layers" in run.settings:
        return "The log has no per-op table. It may be cut short; if not, run with --show_run_order=true."
    return "The log has no per-op table. To get one, run benchmark_model with --enable_op_profiling=true."
