"""Runs a model on many samples, reading the next images while the worker computes."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, TypeAlias

from tfexplore.errors import TfExploreError
from tfexplore.graph.tensors import Array
from tfexplore.runtime.inputs.examples import Examples
from tfexplore.runtime.model import Example
from tfexplore.samples.sample import Sample

RunBatch: TypeAlias = Callable[[Sequence[Example]], list[dict[str, Array]]]

_MAX_BATCH = 16
_BATCH_SECONDS = 0.2  # This keeps the progress bar moving, and limits what an interrupt loses.


class Input(NamedTuple):
    """A sample with its example, or with the reason why it could not be read."""

    sample: Sample | None
    example: Example
    size: tuple[int, ...] = ()  # The height and width of the original image.
    error: TfExploreError | None = None


def read_input(examples: Examples, index: int) -> Input:
    given = read_sample(examples, index)
    return given if given.error else given._replace(example=examples.of_sample(given.sample, index=index))


def read_sample(examples: Examples, index: int) -> Input:
    """Return an input whose example is not filled in yet."""
    sample, size = None, ()
    try:
        if examples.samples:
            sample = examples.samples[index % len(examples.samples)]
            sample = sample.loaded() if examples.image_input and not sample.is_model_input else sample
            size = sample.image.shape[:2]
    except TfExploreError as error:
        return Input(None, {}, error=error)
    return Input(sample, {}, size)


def run_all(
    read: Callable[[int], Input], run_batch: RunBatch, indices: Sequence[int]
) -> Iterator[tuple[Input, dict[str, Array]]]:
    """Yield the input at each index with its outputs. An input that could not be read has no outputs."""

    def read_batch(start: int, count: int) -> list[Input]:
        return [read(index) for index in indices[start : start + count]]

    with ThreadPoolExecutor(1) as reader:
        batch, position, batch_size = read_batch(0, 1), 1, 1
        while batch:
            upcoming = reader.submit(read_batch, position, batch_size)
            start = time.monotonic()
            results = iter(run_batch([each.example for each in batch if not each.error]))
            seconds_each = (time.monotonic() - start) / len(batch)
            yield from ((each, {} if each.error else next(results)) for each in batch)
            batch, position = upcoming.result(), position + batch_size
            batch_size = max(1, min(_MAX_BATCH, int(_BATCH_SECONDS / max(seconds_each, 1e-6))))
