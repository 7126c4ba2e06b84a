"""Runs each of a pipeline's most likely paths."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tfexplore import limits
from tfexplore.augment.model import Picks
from tfexplore.augment.paths import likeliest_paths, path_probability
from tfexplore.augment.pipeline import Pipeline
from tfexplore.augment.trace import Request, Step, StoppedError, Trace
from tfexplore.samples.sample import Sample
from tfexplore.utils.formatting import percent
from tfexplore.viewers.augment import railroad
from tfexplore.viewers.augment.state import PathWord

_GALLERY_PATHS = 64


class Card(NamedTuple):
    picks: Picks
    words: list[PathWord]
    chance: str
    step: Step  # the last step that ran
    problem: str | None


def gallery(pipeline: Pipeline, sample: Sample, seed: int, partners: Sequence[Sample] = ()) -> Iterator[Card]:
    """Yield a card per path. This is a generator because each card holds a large image."""
    plan = pipeline.plan
    for _, picks in likeliest_paths(plan.outline, _GALLERY_PATHS):
        request = Request(seed, picks, {}, with_steps=True, partners=partners, max_pixels=limits.VIEWED_PIXELS)
        trace, problem = attempt(pipeline, sample, request)
        probability = path_probability(plan, picks)
        chance = "Depends on the image" if probability is None else f"{percent(probability)} of runs"
        yield Card(picks, list(railroad.path_words(plan.outline, picks)), chance, trace.steps[-1], problem)


def attempt(pipeline: Pipeline, sample: Sample, request: Request) -> tuple[Trace, str | None]:
    """Return the run as far as it got, and the error message if it stopped early."""
    try:
        return pipeline.submit(sample, request), None
    except StoppedError as error:
        return error.trace, str(error)
