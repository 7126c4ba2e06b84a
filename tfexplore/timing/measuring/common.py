"""What every kind of measurement shares."""

from typing import Any

from tqdm.auto import tqdm

from tfexplore.samples.readers import load_samples
from tfexplore.samples.sample import Sample

_MOST_SAMPLES = 16


def progress(total: int, unit: str = "run") -> Any:
    return tqdm(total=total, desc="Measuring", unit=unit, leave=False, disable=None)


def timed_samples(samples: object) -> list[Sample]:
    return [sample.loaded() for sample in load_samples(samples)[:_MOST_SAMPLES]]
