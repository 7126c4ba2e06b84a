"""The images that measurements run on."""

from tfexplore.samples.readers import load_samples
from tfexplore.samples.sample import Sample

_MOST_SAMPLES = 16


def timed_samples(samples: object) -> list[Sample]:
    return [sample.loaded() for sample in load_samples(samples)[:_MOST_SAMPLES]]
