"""Turns images, and tables of their boxes, into Samples."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from tfexplore.augment.sample import Sample


def load_samples(source: Any) -> Sequence[Sample]:
    if isinstance(source, list | tuple):
        return [sample for each in source for sample in load_samples(each)]
    if isinstance(source, str | os.PathLike) and Path(source).suffix == ".csv":
        return [
            Sample(
                Path(source).with_name(str(name)),
                rows[["ymin", "xmin", "ymax", "xmax"]].to_numpy() / rows[["height", "width"] * 2].to_numpy(),
                rows["class"].tolist(),
            )
            for name, rows in pd.read_csv(source).groupby("filename")
        ]
    return [source if isinstance(source, Sample) else Sample(source)]
