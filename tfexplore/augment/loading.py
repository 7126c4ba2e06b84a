"""Loads Pipelines from graphs, files and live objects."""

from dataclasses import replace

from tfexplore.augment.find.discovery import Hints, between_named_tensors, discover, fixed_preprocessing
from tfexplore.augment.pipeline import Pipeline
from tfexplore.augment.preloading import start_worker
from tfexplore.errors import Argument, TfExploreError
from tfexplore.graph.graph import Graph, load_graph
from tfexplore.program.chained_maps import model_inputs
from tfexplore.program.tf_data import chains
from tfexplore.samples.box_formats import BoxFormat, box_format_named
from tfexplore.utils.garbage import pausing_collection

_IMAGE_AND_OUTPUT = (Argument("image"), " and ", Argument("output"), ".")


class NoPipelineError(TfExploreError):
    """Raised when no image flows through a graph, or when no random op affects the image."""


def find_pipelines(source: object) -> list[Pipeline]:
    """Return every augmentation pipeline in a graph, starting with the most likely. The list may be empty.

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
    """Return the pipeline that is most likely to be the graph's augmentation.

    Args:
        source: A Graph, anything that `load_graph` takes, or a pair of a data set and the model that it feeds.
        image: The tensor where the image enters, if you do not want it to be found automatically.
        boxes: The tensor where the boxes enter. By default it is found automatically.
        output: The tensor where the pipeline ends. By default it is found automatically.
        box_format: The graph's box format, as Keras names it ("xyxy", "rel_yxyx", …). By default it is detected.
    """
    hints = Hints(image, boxes, output, None if box_format is None else box_format_named(box_format))
    if isinstance(source, Pipeline) and hints == Hints():
        return source
    start_worker()
    graph, model = _graphs(source)
    if hints.names_tensors:
        return Pipeline(graph, between_named_tensors(graph, model, hints), model=model)
    if pipelines := _augmentations(graph, model, hints.box_format):
        return pipelines[0]
    problem = (
        f"{graph.name} has no augmentation, because no random op changes an image in it. To see its fixed steps, use "
        "tx.load_preprocessing(). "
    )
    if any(chains(graph)) or graph.packaging.live is not None:
        raise NoPipelineError(
            f"{problem}If you expected augmentation, note that Keras's random layers do nothing with training=False, "
            "and that Python's random module runs only once, during tracing. tx.check() gives details."
        )
    advice = "Exports for inference usually have no augmentation, so load the training graph, or name the tensors with "
    raise NoPipelineError(problem, advice, *_IMAGE_AND_OUTPUT)


def load_preprocessing(source: object) -> Pipeline:
    """Return everything that is done to an image before the model's first layer, whether it is random or not.

    Args:
        source: A Graph, anything that `load_graph` takes, or a pair of a data set and the model that it feeds.
    """
    return pipelines_or_preprocessing(source)[0]


def pipelines_or_preprocessing(source: object, training: bool = True) -> list[Pipeline]:
    """Return the augmentations, or else the fixed steps. Unless `training`, a model's training trace is left out."""
    if isinstance(source, Pipeline):
        return [source]
    start_worker()
    graph, model = _graphs(source)
    if model and not training:
        model = Graph(model.proto, model.name, packaging=replace(model.packaging, training=None))
    pipelines = _augmentations(graph, model, None)
    if not training and graph.signatures:
        pipelines = [each for each in pipelines if each.serving or not each.is_in_unused_function]
    if pipelines:
        return pipelines
    if not graph.packaging.format.uses_tensorflow_ops:
        raise NoPipelineError(
            f"{graph.name} is a {graph.packaging.format.name} model, which cannot be run step by step. Use tx.Probe."
        )
    if discovery := fixed_preprocessing(graph, model):
        return [Pipeline(graph, discovery, model=model)]
    raise NoPipelineError(
        f"No image input was found in {graph.name}. When you load the pipeline, name its first and last tensors with ",
        *_IMAGE_AND_OUTPUT,
    )


def _graphs(source: object) -> tuple[Graph, Graph | None]:
    """Return the graph and, if the source is a pair, the model that it feeds."""
    if isinstance(source, Pipeline):
        return source.graph, None
    if not isinstance(source, tuple | list) or len(source) != 2:
        return load_graph(source), None
    data, model = map(load_graph, source)
    if not any(chains(data)):
        raise TfExploreError(f"{data.name} is not a tf.data data set. Pass the pair as (data set, model).")
    if not model_inputs(model):
        raise TfExploreError(f"{model.name} has no image input. Pass the pair as (data set, model).")
    return data, model


@pausing_collection()
def _augmentations(graph: Graph, model: Graph | None, box_format: BoxFormat | None) -> list[Pipeline]:
    found = discover(graph, model, box_format)
    # A model is traced for training and for prediction. Only the second trace shows whether serving is random.
    traces = found if graph.packaging.is_model else []
    if model:
        traces = discover(model)
    serving = next(filter(None, (each.serving for each in traces)), None)
    return [Pipeline(graph, discovery, serving, model) for discovery in found]
