"""What passes between an audit and its workers."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import pandas as pd

from tfexplore.augment.samples.lazy import Samples

_TYPES = {
    "sample": "int64", "seed": "int64", "path": "str", "boxes_in": "Int64", "boxes_out": "Int64", "height": "Int64",
    "width": "Int64", "min": "float64", "max": "float64", "error": "str", "boxes_tiny": "Int64", "stretch": "float64",
    "fault": "str", "fault_node": "str",
}  # fmt: skip


class Share(NamedTuple):
    """One task: a few samples, not yet read, and for each its index in the data set and the seeds to run."""

    samples: Samples
    runs: list[tuple[int, list[int]]]


def path_name(choices: Mapping[str, str]) -> str:
    return "; ".join(f"{decision}: {option}" for decision, option in choices.items()) or "(the only path)"


def failed_row(sample: int, seed: int, error: str) -> dict[str, Any]:
    return {"sample": sample, "seed": seed, "error": error}


def table_of(rows: list[dict[str, Any]]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=list(_TYPES)).astype(_TYPES)
