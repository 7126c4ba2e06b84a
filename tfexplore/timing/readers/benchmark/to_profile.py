"""Converts the scanned output of one benchmark run to a Profile."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from tfexplore.timing.measurements import Spread
from tfexplore.timing.partitions import KERNEL_ROW_PREFIXES
from tfexplore.timing.profile import Profile
from tfexplore.timing.readers.benchmark.dialects import Rows, interpret
from tfexplore.timing.readers.benchmark.scanner import MAIN, Figures, Run, Section
from tfexplore.timing.readers.benchmark.table import Table
from tfexplore.timing.tables import ops_table
from tfexplore.utils.formatting import format_count, percent

_SUFFIXES = {"k": 1e3, "M": 1e6, "B": 1e9, "T": 1e12}


def profile_of(run: Run, name: str) -> Profile:
    sections = {key: section for key, section in run.sections.items() if any(t.size for t in section.tables)}
    subgraphs = [key for key in sections if key.lower().startswith("subgraph")]
    main = MAIN if MAIN in sections or len(subgraphs) != 1 else subgraphs[0]  # A signature may run only a subgraph.
    profile = _section_profile(sections.pop(main, run.sections.get(MAIN, Section())), name)
    profile.subgraphs = {key: _section_profile(section, f"{name}: {key}") for key, section in sections.items()}
    profile.settings = _settings(run)
    profile.batch_size = logged_batch_size(profile.settings)
    _add_wall_time(profile, run)
    if any("Dropping" in remark for remark in run.remarks):
        profile.complete = False
        profile.notes.append("TFLite dropped events, so rows are missing. Increase --max_profiling_buffer_entries.")
    if profile.subgraphs:
        profile.notes.append(f"Additional tables are in profile.subgraphs: {'; '.join(profile.subgraphs)}.")
    if profile.ops.empty:
        profile.notes.append(_how_to_get_rows(run, profile))
    return profile


def _section_profile(section: Section, name: str) -> Profile:
    timings = section.timings
    mean = _mean(timings)
    profile = Profile(name, op_time_ms=mean and mean / 1000, node_count=section.nodes)
    profile.iterations = int(timings["count"]) if timings.get("count") else None
    per_op = [table for table in section.tables if "name" in table.columns and table.size]
    # In logs from 2016, memory tables have the same header as time tables, but their values are kilobytes.
    timed = [table for table in per_op if "memory" not in table.title or "memory" in table.columns]
    if timed:
        _add_rows(profile, sorted(timed, key=lambda table: "run order" not in table.title), timings)
    by_type = [table for table in section.tables if "count" in table.columns and table.size]
    if by_type and not profile.complete:
        _add_op_types(profile, by_type[0])
    return profile


def _add_rows(profile: Profile, tables: list[Table], timings: Figures) -> None:
    table = tables[0]
    columns = table.values()
    if not table.size:
        profile.notes.append(f"Could not read {format_count(table.unreadable, 'row')} of the per-op table.")
        return
    profile.complete = _is_complete(columns["share"], profile.node_count, table)
    if not profile.complete and len(tables) > 1:
        _extend(columns, tables[1].values())  # A truncated Run Order table can omit the slowest nodes.
    numbers = {key: np.nan_to_num(np.array(values)) for key, values in columns.items() if key not in ("name", "op")}
    avg = numbers["avg" if "avg" in numbers else "avg_per_run"]
    is_total = timings.get("count", 0) > 1 and "avg" not in timings and not timings["same"]
    printed = (numbers["share"] / 100, numbers.get("first"), numbers.get("calls"))
    times = interpret(Rows(columns["name"], avg, *printed, profile.op_time_ms, profile.iterations, is_total))
    profile.op_time_ms = float(times.time_ms.sum()) if profile.complete else times.total_ms
    profile.iterations = times.iterations
    memory, starts = numbers.get("memory", np.zeros(1)), numbers.get("start", np.nan)
    has_starts = np.any(starts) or len(avg) == 1  # A column of zeros means that start times were not measured.
    profile.ops = ops_table(
        columns["name"],
        columns["op"],
        profile.op_time_ms,
        start_ms=starts if has_starts else np.nan,
        time_ms=times.time_ms,
        calls=times.calls,
        call_ms=avg,
        memory_bytes=np.rint(memory * 1000) if memory.any() else np.nan,  # TFLite prints 0 for "not measured".
    )
    profile.notes += filter(None, [times.note, *_caveats(profile, table)])


def _is_complete(percentages: list[float], nodes: int | None, table: Table) -> bool:
    if nodes is not None:
        return table.size == nodes
    rounding = 0.0005 * table.size + 0.005
    return not table.unreadable and abs(sum(percentages) - 100) <= rounding


def _extend(columns: dict[str, Any], more: dict[str, Any]) -> None:
    known = set(columns["name"])
    new = [index for index, name in enumerate(more["name"]) if name not in known]
    for key in columns if columns.keys() == more.keys() else ():
        columns[key].extend(more[key][index] for index in new)


def _caveats(profile: Profile, table: Table) -> Iterator[str]:
    if table.unreadable:
        yield f"Could not read {format_count(table.unreadable, 'row')} of the per-op table (truncated or damaged)."
    if not profile.complete:
        of_all = f" of {profile.node_count:,}" if profile.node_count else ""
        yield (
            f"The table is partial: it lists {len(profile.ops):,}{of_all} nodes, with "
            f"{percent(profile.ops['share'].sum())} of the op time. Shares are relative to the total of all nodes."
        )
    kernels = profile.ops[profile.ops["name"].str.startswith(KERNEL_ROW_PREFIXES)]
    if merged := int((kernels["calls"] > 1).sum()):
        yield (
            f"{format_count(merged, 'row')} of the delegate ran more than once in a run. LiteRT merges kernels from "
            "different partitions that have the same number and type, so such a row may include several layers."
        )
    if any("\ufffd" in name for name in profile.ops["name"].tolist()):
        yield "Some names contain invalid UTF-8, shown as \ufffd. Save the log as UTF-8 to fix them."


def _add_op_types(profile: Profile, table: Table) -> None:
    """Add the benchmark's totals per op type to a partial profile.

    A complete profile computes its own totals, which are more precise, because the benchmark rounds each node down.
    """
    columns = table.values()
    shares = np.array(columns["share"], float) / 100
    if shares.sum() < 0.99:  # The summary is itself incomplete, by more than rounding can explain.
        return
    times = np.array(columns.get("avg", np.nan), float)
    profile.op_time_ms = profile.op_time_ms or float(times.sum())
    sums = {"op": columns["op"], "count": np.nan_to_num(np.array(columns["count"], float)).astype(int)}
    profile.op_types = pd.DataFrame(sums | {"time_ms": times, "share": times / (profile.op_time_ms or np.nan)})


def _add_wall_time(profile: Profile, run: Run) -> None:
    wall = run.wall
    timed = run.passes[1] if len(run.passes) > 1 else {}  # The first pass is the warm-up.
    latency = next((wall[key] for key in ("inference (avg)", "inference", "no stats") if key in wall), _mean(timed))
    profile.latency_ms = _ms(latency)
    profile.profiled_latency_ms = _ms(wall.get("with stats"))
    warm_up = run.passes[0] if run.passes else {}
    firsts = (wall.get("first inference"), wall.get("warmup (first)"), warm_up.get("first"), warm_up.get("curr"))
    profile.warmup_ms = _ms(next((first for first in firsts if first is not None), wall.get("warmup")))
    if "inference (std)" in wall:
        timed = {"count": wall.get("count", 0), "avg": latency or 0, "std": wall["inference (std)"]}
    if timed.get("count") and (mean := _ms(_mean(timed))):
        profile.spread = Spread(int(timed["count"]), mean, *(_ms(timed.get(key)) for key in ("std", "min", "max")))


def _mean(figures: Figures) -> float | None:
    return figures.get("avg", figures.get("curr"))


def _ms(microseconds: float | None) -> float | None:
    return None if microseconds is None else round(microseconds / 1000, 9)


def logged_batch_size(settings: dict[str, Any]) -> int | None:
    """Return the first dimension of input shapes that are written as benchmark_model does, such as "8,224,224,3:1"."""
    first = re.match(r"(\d+),", str(settings.get("input_shapes", "")))
    return int(first[1]) if first else None


def _settings(run: Run) -> dict[str, Any]:
    """Return the logged settings with snake_case names, plus "threads", "delegate" and "flops" if they are known."""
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
        return f"The log has no per-op table, because the table was written to {file}. Load that file to see the ops."
    if "with stats" in run.wall or "Output layers" in run.settings:
        return "The log has no per-op table. If the log is not truncated, run again with --show_run_order=true."
    return "The log has no per-op table. To get one, run benchmark_model with --enable_op_profiling=true."
