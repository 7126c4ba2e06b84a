"""Iterates a live tf.data Dataset. This runs in the user's process, which has imported TensorFlow already."""

import tempfile
from collections.abc import Generator
from itertools import islice
from pathlib import Path
from typing import Any

import tensorflow as tf

from tfexplore.errors import TfExploreError
from tfexplore.graph.tensors import Shape
from tfexplore.runtime.tensorflow.kernels import plain_message

_SAMPLED_ELEMENTS = 9


class Iteration:
    """Iterates over a data set, and starts a new epoch whenever it ends."""

    def __init__(self, dataset: Any) -> None:
        self._elements = _repeat(dataset)
        self._latest: Any = None

    def take(self, count: int = 1) -> None:
        for self._latest in islice(self._elements, count):  # noqa: B020
            pass

    def traced(self, skipped: int, count: int) -> bytes | None:
        """Return an xplane with a step around `count` elements, or None if another profile is being recorded."""
        options = tf.profiler.experimental.ProfilerOptions(
            host_tracer_level=3, device_tracer_level=0
        )  # 3 records all ops.
        with tempfile.TemporaryDirectory() as folder:
            try:
                with tf.profiler.experimental.Profile(folder, options):
                    self.take(skipped)
                    with tf.profiler.experimental.Trace("measured", step_num=1):
                        self.take(count)
            except tf.errors.AlreadyExistsError:
                return None
            return next((file.read_bytes() for file in Path(folder).rglob("*.xplane.pb")), None)

    @property
    def shapes(self) -> list[Shape]:
        """The shape of each component of the latest element."""
        return [tuple(part.shape) for part in tf.nest.flatten(self._latest) if hasattr(part, "shape")]

    def close(self) -> None:
        """Stop the data set's threads."""
        self._elements.close()


def _repeat(dataset: Any) -> Generator[Any, None, None]:
    if not tf.executing_eagerly():
        raise TfExploreError("A Dataset can be timed only in eager mode. Measure tx.load_pipeline(dataset) instead.")
    while True:
        is_empty = True
        try:
            for element in dataset:
                is_empty = False
                yield element
        except tf.errors.OpError as error:
            raise TfExploreError(
                f"The data set failed: {plain_message(error)}. Fix that error, and measure again."
            ) from None
        if is_empty:
            raise TfExploreError("The data set yields no elements. Check its files and filters.")


def copy_of(graph_def: bytes, dataset: Any) -> Any:
    """Return a new Dataset from the serialised form of `dataset`."""
    try:
        return tf.data.experimental.from_variant(tf.raw_ops.DatasetFromGraph(graph_def=graph_def), dataset.element_spec)
    except tf.errors.OpError as error:
        raise TfExploreError(f"The data set cannot be copied: {plain_message(error)}.") from None


def thread_count(dataset: Any) -> int | None:
    """Return the size of the data set's private thread pool, or None if it uses TensorFlow's shared pool."""
    return dataset.options().threading.private_threadpool_size or None


def last_component_shapes(graph_def: bytes, stage: str) -> list[Shape]:
    """Return the shape of the last component of the first few elements, or [] if the serialised data set fails."""
    node = next(node for node in tf.compat.v1.GraphDef.FromString(graph_def).node if node.name == stage)
    structure = tuple(tf.TensorSpec(None, dtype) for dtype in node.attr["output_types"].list.type)
    try:
        dataset = tf.data.experimental.from_variant(tf.raw_ops.DatasetFromGraph(graph_def=graph_def), structure)
        return [tuple(element[-1].shape) for element in dataset.take(_SAMPLED_ELEMENTS)]
    except tf.errors.OpError:
        return []
