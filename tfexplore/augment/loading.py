"""Gives the Pipelines in whatever the user has."""

from tfexplore.augment.find.discovery import Hints, as_told, discover, fixed_preprocessing
from tfexplore.augment.pipeline import Pipeline
from tfexplore.errors import TfExploreError
from tfexplore.graph.graph import Graph, load_graph
from tfexplore.program.chained_maps import model_inputs
from tfexplore.program.tf_data import chains
from tfexplore.samples.box_formats import BoxFormat, box_format_named


class NoPipelineError(TfExploreError):
    """A graph through which no image passes, or none that anything random touches."""


def find_pipelines(source: object) -> list[Pipeline]:
    """Every augmentation pipeline in a graph, the likeliest first; [] where there is none.

    Args:
        source: A Graph, anything that `load_graph` takes, or a pair of a data set and the model that it feeds.
    """
    return _augmentations(*_graphs(source), None)


def load_pipeline(
    source: object,
    image: str | None = None,
    boxes: str | None = None,
    output: str | None = None,
    box_format: str | None = None,
) -> Pipeline:
    """The likeliest augmentation pipeline in a graph.

    Args:
        source: A Graph, anything that `load_graph` takes, or a pair of a data set and the model that it feeds.
        image: The tensor where the image enters, if it is not to be found automatically.
        boxes: The tensor where its boxes enter, likewise.
        output: The tensor where the pipeline ends, likewise.
        box_format: How the graph takes boxes, by Keras's name such as "xyxy" or "rel_yxyx"; else it is found by trial.
    """
    hints = Hints(image, boxes, output, None if box_format is None else box_format_named(box_format))
    if isinstance(source, Pipeline) and hints == Hints():
        return source
    graph, model = _graphs(source)
    if hints.names_tensors:
        return Pipeline(graph, as_told(graph, model, hints), model=model)
    if pipelines := _augmentations(graph, model, hints.box_format):
        return pipelines[0]
    if any(chains(graph)) or graph.packaging.live is not None:
        advice = (
            "Keras's random layers do nothing with training=False, and Python's random runs only once, at tracing. "
            "tx.check() says more"
        )
    else:
        advice = "Graphs exported for inference have none, so load the training graph, or name image= and output="
    raise NoPipelineError(
        f"{graph.name} has no augmentation: no random op changes an image in it. {advice}. tx.load_preprocessing() "
        "steps through what it does to an image all the same."
    )


def load_preprocessing(source: object) -> Pipeline:
    """All that is done to an image before the model's first layer, whether or not any of it is random.

    Args:
        source: A Graph, anything that `load_graph` takes, or a pair of a data set and the model that it feeds.
    """
    return pipelines_or_preprocessing(source)[0]


def pipelines_or_preprocessing(source: object) -> list[Pipeline]:
    if isinstance(source, Pipeline):
        return [source]
    graph, model = _graphs(source)
    if pipelines := _augmentations(graph, model, None):
        return pipelines
    if not graph.packaging.format.uses_tensorflow_ops:
        raise NoPipelineError(
            f"{graph.name} is a {graph.packaging.format.name} model, which has no steps. Use tx.Probe instead."
        )
    if discovery := fixed_preprocessing(graph, model):
        return [Pipeline(graph, discovery, model=model)]
    raise NoPipelineError(
        f"No image enters {graph.name}, as far as its shapes and ops show. Name the tensors yourself, with "
        "load_pipeline(..., image=, output=)."
    )


def _graphs(source: object) -> tuple[Graph, Graph | None]:
    """The graph, and the model that it feeds if the source is a pair."""
    if isinstance(source, Pipeline):
        return source.graph, None
    if not isinstance(source, tuple | list) or len(source) != 2:
        return load_graph(source), None
    data, model = map(load_graph, source)
    if not any(chains(data)):
        raise TfExploreError(f"{data.name} is no tf.data data set. Give the pair as (data set, model).")
    if not model_inputs(model):
        raise TfExploreError(f"{model.name} has no input that takes images. Give the pair as (data set, model).")
    return data, model


def _augmentations(graph: Graph, model: Graph | None, box_format: BoxFormat | None) -> list[Pipeline]:
    found = discover(graph, model, box_format)
    # A model is traced twice, to train and to predict, and only the second shows whether it serves at random.
    traces = found if graph.packaging.is_model else []
    if model:
        traces = discover(model)
    serving = next(filter(None, (each.serving for each in traces)), None)
    return [Pipeline(graph, discovery, serving, model) for discovery in found]
