"""The tasks that an audit sends to its workers, and the rows that they return."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple

import pandas as pd

from tfexplore.augment.audit.scores import StepScore
from tfexplore.augment.checks.evidence import Problems, RunEvidence
from tfexplore.augment.model import Picks
from tfexplore.findings import Finding
from tfexplore.samples.sequence import Samples
from tfexplore.utils.text_columns import TEXT

_COLUMN_TYPES = {
    "sample": "int64", "seed": "int64", "path": TEXT, "boxes_in": "Int64", "boxes_out": "Int64", "height": "Int64",
    "width": "Int64", "min": "float64", "max": "float64", "error": TEXT, "boxes_tiny": "Int64", "stretch": "float64",
    "fault": TEXT, "fault_node": TEXT, "error_node": TEXT, "accuracy": "float64",
}  # fmt: skip
_cells = attrgetter(*_COLUMN_TYPES)
_ROWS_PER_TABLE = 5000


class Task(NamedTuple):
    """A few samples that are not yet loaded, each with its index in the data set and the seeds to run."""

    samples: Samples
    runs: list[tuple[int, list[int]]]
    partners: list[Samples]  # one entry per sample, if the pipeline mixes images


@dataclass
class RunRow:
    """One run, as a row of Audit.runs. A value that was not measured is None."""

    sample: int
    seed: int
    picks: Picks | None = None
    path: str | None = None
    boxes_in: int | None = None
    boxes_out: int | None = None
    boxes_tiny: int | None = None
    height: int | None = None
    width: int | None = None
    min: float | None = None
    max: float | None = None
    stretch: float | None = None
    problem: Finding[RunEvidence] | None = None
    error: str | None = None
    error_node: str | None = None
    accuracy: float | None = None
    step_scores: Sequence[StepScore] = ()

    @property
    def fault(self) -> str | None:
        return self.problem.rule if self.problem else None

    @property
    def fault_node(self) -> str | None:
        return self.problem.node if self.problem else None


class RowCollector:
    """Collects the rows of tasks that finish in any order."""

    def __init__(self) -> None:
        self.picks: dict[str, Picks] = {}  # for each path that occurred
        self.problems: Problems = {}
        self._tables: list[pd.DataFrame] = []
        self._rows: list[tuple[object, ...]] = []
        self._step_scores: list[tuple[object, ...]] = []

    def add(self, task: int, rows: list[RunRow]) -> None:
        self.picks |= {row.path: row.picks for row in rows if row.path and row.picks is not None}
        self.problems |= {(row.problem.rule, row.problem.node): row.problem for row in rows if row.problem}
        self._rows += [(task, *_cells(row)) for row in rows]
        self._step_scores += [(row.sample, row.seed, row.accuracy, *each) for row in rows for each in row.step_scores]
        if len(self._rows) >= _ROWS_PER_TABLE:  # Building a table for every task would slow the workers down.
            self._tables, self._rows = [*self._tables, self._newest()], []

    def table(self) -> pd.DataFrame:
        whole = pd.concat([*self._tables, self._newest()])
        return whole.sort_values(["sample", "task"], kind="stable", ignore_index=True).drop(columns="task")

    def step_scores(self) -> pd.DataFrame:
        """Return a row per random step of each run: sample, seed, the run's accuracy, and the fields of StepScore."""
        table = pd.DataFrame(self._step_scores, columns=["sample", "seed", "accuracy", *StepScore._fields])
        return table.astype({"accuracy": float, "strength": float}).sort_values(["sample", "seed"], kind="stable")

    def _newest(self) -> pd.DataFrame:
        return pd.DataFrame(self._rows, columns=["task", *_COLUMN_TYPES]).astype(_COLUMN_TYPES | {"task": "int64"})
