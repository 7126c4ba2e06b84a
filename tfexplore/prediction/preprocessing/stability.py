"""Weak evidence for a model that records nothing: are its predictions stable, yet different for different images?"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from tfexplore.graph.tensors import Array
from tfexplore.runtime.inputs.examples import Examples
from tfexplore.runtime.inputs.preprocessing import Scaling
from tfexplore.samples.images import as_rgb_bytes
from tfexplore.samples.sample import Sample

_CONTRAST, _BRIGHTNESS = 0.7, 30  # A model is trained to ignore such changes, but only in the range that it knows.


def stability(examples: Examples, samples: Sequence[Sample], candidate: Scaling) -> float:
    """Return 1 minus the change that other lighting causes in the outputs, relative to the change between images."""

    def outputs(sample: Sample) -> Array:
        values = examples.model.run(examples.of_sample(sample, candidate)).values()
        return np.concatenate(
            [np.nan_to_num(each.astype(float)).ravel() for each in values if each.dtype.kind in "fiu"]
        )

    originals = list(map(outputs, samples))
    changed = [outputs(_relit(sample)) for sample in samples]
    if len({each.shape for each in (*originals, *changed)}) > 1:
        return np.nan
    within = np.mean([np.linalg.norm(a - b) for a, b in zip(originals, changed, strict=True)])
    between = np.mean([np.linalg.norm(a - b) for a, b in combinations(originals, 2)])
    return float(1 - within / between) if between else np.nan


def _relit(sample: Sample) -> Sample:
    return Sample((as_rgb_bytes(sample.image) * _CONTRAST + _BRIGHTNESS).astype(np.uint8))
