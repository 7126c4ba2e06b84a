"""Times tasks, and formats the rows of the results table."""

import os
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple


class Result(NamedTuple):
    what: str
    ours: float
    baseline: float | None  # None where the target is an absolute figure
    unit: str
    at_most: float | None = None
    at_least: float | None = None

    def row(self) -> str:
        figure = self.ours / self.baseline if self.baseline else self.ours
        unit = "×" if self.baseline else f" {self.unit}"
        if self.at_least and self.at_most:
            bound = f"{self.at_least:g}× to {self.at_most:g}×"
        elif self.at_least:
            bound = f"≥ {self.at_least:g}{unit}"
        else:
            bound = f"≤ {self.at_most:g}{unit}" if self.at_most else ""
        is_met = (self.at_least or 0) <= figure <= (self.at_most or figure)
        baseline = f"{_figure(self.baseline)} {self.unit}" if self.baseline else ""
        ratio = f"{figure:.2f}×" if self.baseline else ""
        cells = [
            self.what,
            f"{_figure(self.ours)} {self.unit}",
            baseline,
            ratio,
            bound if is_met else f"{bound} (missed)",
        ]
        return f"| {' | '.join(cells)} |"


def _figure(value: float) -> str:
    return f"{value:.0f}" if value >= 1000 else f"{value:.4g}"


def corpus(name: str) -> Path:
    if "TFEXPLORE_CORPUS" not in os.environ:
        raise SystemExit("The benchmarks run on real files: set TFEXPLORE_CORPUS to their folder.")
    return Path(os.environ["TFEXPLORE_CORPUS"]).resolve() / name


def median_ms(*tasks: Callable[[], object], repeats: int = 5, warm: bool = True) -> list[float]:
    """Return each task's median time. The tasks are interleaved, so that a slow period affects them all equally."""
    times: list[list[float]] = [[] for _ in tasks]
    for _ in range(repeats + warm):
        for task, own in zip(tasks, times, strict=True):
            start = time.perf_counter()
            task()
            own.append(1000 * (time.perf_counter() - start))
    return [statistics.median(own[warm:]) for own in times]
