"""Times a model, a data set or a pipeline on this machine."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeGuard

from tfexplore.augment.loading import load_preprocessing
from tfexplore.augment.pipeline import Pipeline
from tfexplore.bundled import examples
from tfexplore.errors import Argument, TfExploreError, as_count, as_dict
from tfexplore.files import PathLike
from tfexplore.graph.graph import Graph, load_graph
from tfexplore.graph.readers import is_live_dataset
from tfexplore.prediction.preprocessing.choice import apply_preprocessing
from tfexplore.program.tf_data import is_input_pipeline
from tfexplore.runtime.inputs.examples import Examples
from tfexplore.runtime.model import Model, choose_signature
from tfexplore.runtime.session import check_input_names, checked_feeds
from tfexplore.samples.readers import load_samples
from tfexplore.timing.measuring.dataset import measure_dataset
from tfexplore.timing.measuring.model import measure_model
from tfexplore.timing.measuring.pipeline import measure_pipeline
from tfexplore.timing.profile import Profile

_MAX_SAMPLES = 16


def measure(
    graph: object,
    feeds: Mapping[str, Any] | None = None,
    runs: int = 50,
    optimize: bool = False,
    *,
    threads: int | None = None,
    shapes: Mapping[str, Sequence[int]] | None = None,
    outputs: Sequence[str] | None = None,
    checkpoint: PathLike | None = None,
    signature: str | None = None,
    samples: object = None,
    delegate: bool = True,
    preprocess: object = None,
) -> Profile:
    """Time a model, a data set or a pipeline on this machine: first the latency, and then each op.

    The result's `settings["threads"]` is the number of threads that were used.

    Args:
        graph: A Graph or anything that `load_graph` takes, a live tf.data Dataset, or a Pipeline.
        feeds: Values for inputs, by name. Other inputs get synthetic values.
        runs: The number of inferences or elements in each pass.
        optimize: Whether TensorFlow may rewrite the graph. If it may not, the rows are the graph's own nodes.
        threads: The number of threads. The default is one for each core in TensorFlow, and one in LiteRT.
        shapes: The shapes of synthetic inputs, where the graph has dynamic dimensions.
        outputs: The tensors to compute. The default is the graph's outputs.
        checkpoint: The variables' values, as for a Session.
        signature: The signature to run. The default is the one whose inputs are fed, or "serving_default".
        samples: Images for a Pipeline or an image input, in any form that `load_samples` takes. The first 16 are used.
        delegate: Whether XNNPACK runs a TFLite model, as it does by default when deployed.
        preprocess: How the samples become a model's input, as for `predict`. By default it is inferred.
    """
    runs, threads = as_count(runs, "runs"), None if threads is None else as_count(threads, "threads")
    source = measurable(graph)
    if preprocess is not None and samples is None and is_model(source, outputs):
        samples = examples.boxes
    images = None if samples is None or is_live_dataset(source) else load_samples(samples)[:_MAX_SAMPLES]
    if not is_model(source, outputs):
        given: dict[str, object] = {"threads": threads, "shapes": shapes, "outputs": outputs, "checkpoint": checkpoint}
        given |= {"signature": signature, "feeds": feeds, "optimize": optimize, "preprocess": preprocess is not None}
        if is_live_dataset(source):
            _reject(given | {"samples": samples is not None}, "A live Dataset is measured as it is, on its own data.")
            return measure_dataset(source, runs)
        _reject(given, "A pipeline is measured one step at a time, on sample images.")
        loaded = [sample.loaded() for sample in images or load_samples(examples.boxes)]
        return measure_pipeline(load_preprocessing(source), loaded, runs)
    if signature and outputs:
        raise TfExploreError("Use either ", Argument("signature"), " or ", Argument("outputs"), ", not both.")
    feeds, shapes = checked_feeds(feeds), as_dict(shapes, "shapes", '{"image": (1, 224, 224, 3)}')
    check_input_names(source, [*feeds, *shapes])
    outputs = [outputs] if isinstance(outputs, str) else outputs
    signature = None if outputs else choose_signature(source, signature, [*feeds, *shapes])
    options: dict[str, Any] = {"signature": signature, "optimize": optimize, "delegate": delegate}
    with Model.open(source, outputs=outputs, checkpoint=checkpoint, threads=threads, **options) as model:
        if not model.outputs:
            problem = f"The outputs of {source.name} could not be identified."
            raise TfExploreError(f"{problem} Name them with ", Argument("outputs"), ".")
        node_shapes = {source[name].name: shape for name, shape in shapes.items()}
        inputs = Examples(model, images, feeds, shapes=node_shapes, fetches=list(model.outputs.values()))
        if images:
            inputs.require_images()
            inputs.notes[:0] = apply_preprocessing(inputs, preprocess)
        return measure_model(model, inputs, runs, **options)


def measurable(source: object) -> object:
    """Return the source as a Pipeline, a live Dataset or a Graph."""
    if isinstance(source, Pipeline) or is_live_dataset(source):
        return source
    graph = load_graph(source)
    live: Any = graph.packaging.live
    return live[0] if live and is_live_dataset(live[0]) else graph


def is_model(source: object, outputs: object) -> TypeGuard[Graph]:
    return isinstance(source, Graph) and (bool(outputs) or not is_input_pipeline(source))


def _reject(arguments: Mapping[str, object], reason: str) -> None:
    """Raise an error if one of these arguments, which apply only to models, was given."""
    if name := next((name for name, value in arguments.items() if value), None):
        raise TfExploreError(f"{reason} Remove ", Argument(name), ".")
