"""Prepares models for comparison, and chooses the examples to compare them on."""

from collections.abc import Mapping

import numpy as np

from tfexplore.bundled import PHOTOGRAPHS
from tfexplore.graph.graph import Graph
from tfexplore.graph.structure import Node
from tfexplore.prediction.preprocessing.choice import apply_preprocessing
from tfexplore.runtime.inputs.examples import Examples, UserFeeds
from tfexplore.runtime.model import Example, Model
from tfexplore.samples.readers import load_samples
from tfexplore.tuning.varied_inputs import varied_values

_SYNTHETIC_EXAMPLES = 16


def open_model(graph: Graph, threads: int | None = None) -> Model:
    """Open a model with the settings that it would be deployed with."""
    return Model.open(graph, threads=threads, use_all_cores=True)


def comparison_examples(
    model: Model, counterparts: Mapping[str, Node], samples: object, feeds: UserFeeds, preprocess: object
) -> Examples:
    """Return the examples to compare on, with their preprocessing. The default samples are the bundled photographs."""
    images = load_samples(PHOTOGRAPHS if samples is None else samples)
    # The images all get one size, because a converted model accepts only one.
    examples = Examples(model, images, feeds, counterparts=counterparts, same_size=True)
    if samples is not None:
        examples.require_images()
    examples.notes[:0] = apply_preprocessing(examples, preprocess)
    if samples is None and examples.samples:
        examples.notes.insert(0, "No samples were given, so the bundled photographs were used.")
    if examples.samples is None and (names := list(examples.synthetic[0])):
        examples.synthetic = varied_values(model, examples[0], names, _SYNTHETIC_EXAMPLES)
    return examples


def random_indices(examples: Examples, limit: int) -> list[int]:
    """Return a fixed random choice from the whole set, which is often sorted by class. A lower limit gives a prefix."""
    return list(map(int, np.random.default_rng(0).permutation(len(examples))[:limit]))


def random_examples(examples: Examples, limit: int) -> list[Example]:
    return [examples[index] for index in sorted(random_indices(examples, limit))]


def as_real_values(example: Example, inputs: Mapping[str, Node]) -> Example:
    """Convert the values for quantised inputs to floats, because a Model would feed integers without quantising."""
    return example | {name: example[name].astype("float32") for name, node in inputs.items() if node.quantization}
