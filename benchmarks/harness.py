"""Times tasks, and formats the rows of the results table."""

import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.stats import binom

Figures = float | Sequence[float] | np.ndarray  # One measurement, or one for each repeat.


class Result(NamedTuple):
    what: str
    ours: Figures
    baseline: Figures | None  # None where the target is an absolute figure
    unit: str
    at_most: float | None = None
    at_least: float | None = None
    interval: tuple[float, float] | None = None  # for a ratio whose repeats were summarised elsewhere

    def row(self) -> str:
        is_ratio = self.baseline is not None
        ours, baseline = np.median(self.ours), np.median(self.baseline) if is_ratio else 1
        low, high = self.interval or median_interval(np.divide(self.ours, self.baseline if is_ratio else 1))
        write = "{:.2f}×".format if is_ratio else lambda value: f"{_figure(value)} {self.unit}"
        cells = [
            self.what,
            f"{_figure(ours)} {self.unit}",
            f"{_figure(baseline)} {self.unit}" if is_ratio else "",
            write(ours / baseline) if is_ratio else "",
            f"{write(low)} to {write(high)}" if low < high else "",
            self._target() + self._verdict(ours / baseline, low, high),
        ]
        return f"| {' | '.join(cells)} |"

    def _target(self) -> str:
        unit = f" {self.unit}" if self.baseline is None else "×"
        if self.at_least and self.at_most:
            return f"{self.at_least:g}{unit} to {self.at_most:g}{unit}"
        if self.at_least:
            return f"≥ {self.at_least:g}{unit}"
        return f"≤ {self.at_most:g}{unit}" if self.at_most else ""

    def _verdict(self, figure: float, low: float, high: float) -> str:
        at_least, at_most = self.at_least or -np.inf, self.at_most or np.inf
        if high < at_least or low > at_most:
            return " (missed)"
        return "" if at_least <= figure <= at_most else " (uncertain)"


def median_interval(values: Figures) -> tuple[float, float]:
    """Return the distribution-free 95% interval of the median. For fewer than nine values, it is their range."""
    ordered = np.sort(np.ravel(values))
    rank = max(1, int(binom.ppf(0.025, len(ordered), 0.5)))
    return ordered[rank - 1], ordered[-rank]


def _figure(value: float) -> str:
    return f"{value:.0f}" if value >= 1000 else f"{value:.4g}"


def corpus(name: str) -> Path:
    if "TFEXPLORE_CORPUS" not in os.environ:
        raise SystemExit("The benchmarks run on real files: set TFEXPLORE_CORPUS to their folder.")
    return Path(os.environ["TFEXPLORE_CORPUS"]).resolve() / name


def times_ms(*tasks: Callable[[], object], repeats: int = 5, warm: bool = True) -> np.ndarray:
    """Return a row of times for each task. The tasks are interleaved, so that a slow period affects them all."""
    times = np.zeros((len(tasks), repeats + warm))
    for repeat in range(repeats + warm):
        for index, task in enumerate(tasks):
            start = time.perf_counter()
            task()
            times[index, repeat] = 1000 * (time.perf_counter() - start)
    return times[:, warm:]


def once_ms(task: Callable[[], object]) -> float:
    return times_ms(task, repeats=1, warm=False).item()
