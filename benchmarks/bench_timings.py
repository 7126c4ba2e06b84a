import json
import shutil
import tempfile
import tracemalloc
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from xprof.convert.raw_to_tool_data import xspace_to_tool_data

import tfexplore as tx
from benchmarks.harness import Result, corpus, times_ms
from tfexplore.protos.messages import XSpace


def results() -> Iterator[Result]:
    path = corpus("core/ssd_benchmark.log")

    def bare_split() -> pd.DataFrame:
        return pd.DataFrame([line.split("\t") for line in path.read_text().splitlines() if "%" in line])

    ours, bare = times_ms(lambda: tx.load_profile(path), bare_split, repeats=25)
    yield Result("Loading the SSD log, against a plain split into a DataFrame", ours, bare, "ms", at_most=5)

    small, large = (_log(rows) for rows in (44_070, 440_700))
    times = times_ms(lambda: tx.load_profile(large), lambda: tx.load_profile(small))
    yield Result("Loading 100 times the SSD log's rows, against 10 times", *times, "ms", at_most=12)
    yield Result(
        "Peak memory for 100 times the rows, against 10 times", _peak_mb(large), _peak_mb(small), "MB", at_most=12
    )

    small, large = (_capture(copies) for copies in (50, 500))
    times = times_ms(lambda: tx.load_profile(large), lambda: tx.load_profile(small), repeats=3, warm=False)
    yield Result("Loading a capture of a million events, against 100,000", *times, "ms", at_most=12)

    yield from _against_xprof(corpus("modern/h100_mobilenetv2_infer.xplane.pb"))

    viewer = tx.view(tx.load_profile(_log(100_000)))
    sent, filtering = 0, []
    for kind in ("op", "nodes", "scope", "timeline", "memory"):
        viewer.choose_chart(kind)
        sent = max(sent, sum(len(json.dumps(child.get_state())) for child in viewer.children))
        filtering.extend(times_ms(lambda: viewer.filter("block_1"), repeats=3))
        viewer.filter()
    yield Result("Data that the viewer sends at 100,000 ops, largest chart", sent / 1e6, None, "MB", at_most=2)
    yield Result(
        "Applying a filter at 100,000 ops, slowest chart", max(filtering, key=np.median), None, "ms", at_most=300
    )


def _against_xprof(path: Path) -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copy(path, folder)  # xprof writes its caches beside the file

        def kernel_stats() -> dict:
            return json.loads(xspace_to_tool_data([copy], "kernel_stats", {"use_saved_result": False})[0])

        table, profile = kernel_stats(), tx.load_profile(copy)
        times = times_ms(lambda: tx.load_profile(copy), kernel_stats)
    column = [each["id"] for each in table["cols"]].index("total_duration_us")
    theirs = sum(row["c"][column]["v"] for row in table["rows"]) / 1000
    kernels = profile.ops[~profile.ops["op"].str.match("Copy|Memset")]
    ours = kernels["time_ms"].sum() * profile.iterations
    yield Result("Kernel time in an H100 capture, against xprof", ours, theirs, "ms", at_most=1.02, at_least=0.98)
    yield Result("Reading the H100 capture, against xprof's kernel table", *times, "ms")


def _capture(copies: int) -> bytes:
    """Return the training capture, which has about 2,000 events, repeated `copies` times."""
    space = XSpace.FromString(corpus("modern/h100_cnn_train_input_bound.xplane.pb").read_bytes())
    for line in (line for plane in space.planes for line in plane.lines):
        events = list(line.events)
        for copy in range(1, copies):
            for event in events:
                line.events.append(event)
                line.events[-1].offset_ps += copy * 200 * 10**9
    return space.SerializeToString()


def _log(rows: int) -> bytes:
    header = "\t[node type]\t[start]\t[first]\t[avg ms]\t[%]\t[cdf%]\t[mem KB]\t[times called]\t[Name]\n"
    lines = (
        f"\tOp{n % 50}\t{n / 50:.3f}\t0.010\t{n % 97 / 1000:.3f}\t0.001%\t50.000%\t{n % 9}.000\t1\t"
        f"net/block_{n // 90}/unit_{n % 9}/op_{n}\n"
        for n in range(rows)
    )
    return f"{header}{''.join(lines)}{rows} nodes observed\n".encode()


def _peak_mb(log: bytes) -> float:
    tracemalloc.start()
    tx.load_profile(log)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6
