"""Prepares models for comparison, and chooses the examples to compare them on."""

from collections.abc import Mapping

from tfexplore.bundled import examples as bundled
from tfexplore.graph.graph import Graph
from tfexplore.graph.structure import Node
from tfexplore.runtime.inputs.examples import Examples, UserFeeds
from tfexplore.runtime.model import Example, Model
from tfexplore.samples.readers import load_samples


def open_model(graph: Graph) -> Model:
    """Open a model with the settings that it would be deployed with."""
    return Model.open(graph, use_all_cores=True)


def comparison_examples(
    model: Model, counterparts: Mapping[str, Node], samples: object, feeds: UserFeeds, limit: int
) -> tuple[list[Example], list[str]]:
    """Return at most `limit` examples, and notes about them. Without samples, the bundled photographs are used."""
    images = load_samples(bundled.boxes if samples is None else samples)[:limit]
    # The images all get one size, because a converted model accepts only one.
    examples = Examples(model, images, feeds, counterparts=counterparts, same_size=True)
    notes = list(examples.notes)
    if samples is not None:
        examples.require_images()
    elif examples.samples:
        notes.insert(0, "No samples were given, so the bundled photographs were used.")
    if examples.image_input and not examples.image_input.calibrated_range:
        notes.append("Pixel values were fed as 0..255. For another scaling, use feeds=.")
    quantised = [name for name, node in (*model.input_nodes.items(), *counterparts.items()) if node.quantization]
    chosen = (examples[index] for index in range(min(limit, len(examples))))
    # The user's feeds are real values even if they are integers, since the two models may quantise differently.
    return [example | {name: example[name].astype("float32") for name in quantised} for example in chosen], notes
