"""Prepares models for comparison, and chooses the examples to compare them on."""

from collections.abc import Mapping

from tfexplore.bundled import PHOTOGRAPHS
from tfexplore.graph.graph import Graph
from tfexplore.graph.structure import Node
from tfexplore.prediction.preprocessing.choice import apply_preprocessing
from tfexplore.runtime.inputs.examples import Examples, UserFeeds
from tfexplore.runtime.model import Example, Model
from tfexplore.samples.readers import load_samples


def open_model(graph: Graph) -> Model:
    """Open a model with the settings that it would be deployed with."""
    return Model.open(graph, use_all_cores=True)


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
    return examples


def first_examples(examples: Examples, counterparts: Mapping[str, Node], limit: int) -> list[Example]:
    nodes = (*examples.model.input_nodes.items(), *counterparts.items())
    quantised = [name for name, node in nodes if node.quantization]
    chosen = (examples[index] for index in range(min(limit, len(examples))))
    # The user's feeds are real values even if they are integers, since the two models may quantise differently.
    return [example | {name: example[name].astype("float32") for name in quantised} for example in chosen]
