import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

import tfexplore as tx
from benchmarks.harness import Result, corpus
from tfexplore.worker import worker


def results() -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as folder:
        frozen = Path(folder, "ssd.pb")
        tool = corpus("../tools/freeze_seeded.py")
        subprocess.run([sys.executable, tool, corpus("core/ssd_export.meta"), frozen], check=True, capture_output=True)
        worker.stop()
        start = time.perf_counter()
        result = tx.speed_up(frozen)
        seconds = time.perf_counter() - start
    best = result.table.set_index("variant", drop=False).loc[result.best]
    what = f"A default Session on the frozen SSD, against its best acceptable variant ({best['variant']})"
    yield Result(
        what,
        best["speedup"] * best["latency_ms"],
        best["latency_ms"],
        "ms",
        at_least=2,
        interval=(best["low"], best["high"]),
    )
    for row in result.table.query("variant in ('folded', 'resize first', 'combined NMS', 'int8')").itertuples():
        what = f"The same, against its variant {row.variant}"
        yield Result(what, row.speedup * row.latency_ms, row.latency_ms, "ms", interval=(row.low, row.high))
    yield Result("Building and verifying all its variants", seconds, None, "s", at_most=180)
    yield Result(
        "What the worker holds after that", psutil.Process(worker.call(os.getpid)).memory_info().rss / 1e6, None, "MB"
    )
