"""Times a model, a data set or a pipeline, here."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeGuard

from tfexplore.augment.loading import load_preprocessing
from tfexplore.augment.pipeline import Pipeline
from tfexplore.bundled import examples
from tfexplore.errors import TfExploreError
from tfexplore.files import PathLike
from tfexplore.graph.graph import Graph, load_graph
from tfexplore.graph.readers import is_live_dataset
from tfexplore.program.tf_data import is_input_pipeline
from tfexplore.timing.measuring.dataset import measure_dataset
from tfexplore.timing.measuring.images import timed_samples
from tfexplore.timing.measuring.model import measure_model
from tfexplore.timing.measuring.pipeline import measure_pipeline
from tfexplore.timing.profile import Profile
from tfexplore.utils.formatting import listed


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
) -> Profile:
    """Time a model, a data set or a pipeline on this machine: the latency without tracing, and then each op.

    Args:
        graph: A Graph, or anything that `load_graph` takes; a live tf.data Dataset, to iterate; or a Pipeline.
        feeds: Values for inputs, by name. Those that are not fed are made up.
        runs: How many inferences or elements in each pass.
        optimize: Whether TensorFlow may rewrite the graph. If not, the rows are the graph's own nodes.
        threads: How many threads to run on; by default as many as TensorFlow chooses, or one for TFLite.
        shapes: The shapes of inputs to make up, where the graph leaves them open.
        outputs: What to compute; by default the graph's outputs.
        checkpoint: The variables' values, as for a Session.
        signature: Which of the model's to run; by default the one that is fed, or "serving_default".
        samples: Images for a Pipeline or an image input, as `load_samples` takes them. The first 16 take turns.
        delegate: Whether XNNPACK runs a TFLite model, as when it is deployed. If not, each operator has a row.
    """
    if runs < 1 or (threads is not None and threads < 1):
        raise TfExploreError("runs and threads must be 1 or more.")
    options: dict[str, Any] = {"threads": threads, "shapes": shapes, "outputs": outputs, "checkpoint": checkpoint}
    options["signature"] = signature
    for_models = [name for name, value in (options | {"feeds": feeds, "optimize": optimize}).items() if value]
    source = measurable(graph)
    if is_model(source, outputs):
        return measure_model(source, feeds, runs, optimize, samples=samples, delegate=delegate, **options)
    if is_live_dataset(source):
        _refuse(for_models + ([] if samples is None else ["samples"]), "A live Dataset runs as it is, on its own data")
        return measure_dataset(source, runs)
    _refuse(for_models, "A pipeline is timed step by step, on samples=")
    images = timed_samples(examples.boxes if samples is None else samples)
    return measure_pipeline(load_preprocessing(source), images, runs)


def measurable(source: object) -> object:
    """A Pipeline, a live Dataset, or else a Graph."""
    if isinstance(source, Pipeline) or is_live_dataset(source):
        return source
    graph = load_graph(source)
    live: Any = graph.packaging.live
    return live[0] if live and is_live_dataset(live[0]) else graph


def is_model(source: object, outputs: object) -> TypeGuard[Graph]:
    return isinstance(source, Graph) and (bool(outputs) or not is_input_pipeline(source))


def _refuse(arguments: list[str], reason: str) -> None:
    if arguments:
        raise TfExploreError(f"{reason}. Leave out {listed([f'{name}=' for name in arguments], 8)}.")
