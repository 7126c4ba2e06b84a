"""What passes between an audit and its workers."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import pandas as pd

from tfexplore.samples.sequence import Samples

_TYPES = {
    "sample": "int64", "seed": "int64", "path": "str", "boxes_in": "Int64", "boxes_out": "Int64", "height": "Int64",
    "width": "Int64", "min": "float64", "max": "float64", "error": "str", "boxes_tiny": "Int64", "stretch": "float64",
    "fault": "str", "fault_node": "str",
}  # fmt: skip
_ROWS_A_TABLE = 5000


class Share(NamedTuple):
    """One task: a few samples, not yet read, and for each its index in the data set and the seeds to run."""

    samples: Samples
    runs: list[tuple[int, list[int]]]


def path_name(choices: Mapping[str, str]) -> str:
    return "; ".join(f"{decision}: {option}" for decision, option in choices.items()) or "(the only path)"


def failed_row(sample: int, seed: int, error: str) -> dict[str, Any]:
    return {"sample": sample, "seed": seed, "error": error}


class Ledger:
    """Collects the rows of shares that finish in any order."""

    def __init__(self) -> None:
        self._tables: list[pd.DataFrame] = []
        self._rows: list[dict[str, Any]] = []

    def add(self, share: int, rows: list[dict[str, Any]]) -> None:
        self._rows += [row | {"share": share} for row in rows]
        if len(self._rows) >= _ROWS_A_TABLE:  # a table for each share would take a core from the workers
            self._tables, self._rows = [*self._tables, self._newest()], []

    def table(self) -> pd.DataFrame:
        whole = pd.concat([*self._tables, self._newest()]).sort_values("share", kind="stable", ignore_index=True)
        return whole.drop(columns="share")

    def _newest(self) -> pd.DataFrame:
        return pd.DataFrame(self._rows, columns=["share", *_TYPES]).astype(_TYPES | {"share": "int64"})
