"""Iterates a live tf.data Dataset. This runs in its owner's process, which has imported TensorFlow already."""

import math
import tempfile
import time
from collections.abc import Generator
from itertools import islice
from pathlib import Path
from typing import Any

import tensorflow as tf

from tfexplore.errors import TfExploreError
from tfexplore.graph.tensors import Shape
from tfexplore.runtime.tensorflow.kernels import plain_message

_SHAPES_READ = 9


class Iteration:
    """Takes a data set's elements, over as many epochs as it takes."""

    def __init__(self, dataset: Any) -> None:
        self._elements = _over_and_over(dataset)
        self._latest: Any = None

    def take(self, count: int, most_seconds: float = math.inf) -> float:
        """Gives how long that took, in milliseconds."""
        start = time.perf_counter()
        for self._latest in islice(self._elements, count):  # noqa: B020
            if time.perf_counter() - start > most_seconds:
                break
        return 1000 * (time.perf_counter() - start)

    def traced(self, skipped: int, count: int) -> bytes | None:
        """An xplane with a step marker around the `count` elements; None if another profile is being taken."""
        options = tf.profiler.experimental.ProfilerOptions(host_tracer_level=3, device_tracer_level=0)  # 3 has all ops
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
        """Those of the latest element's parts."""
        return [tuple(part.shape) for part in tf.nest.flatten(self._latest) if hasattr(part, "shape")]

    def close(self) -> None:
        """Stops the data set's threads."""
        self._elements.close()


def _over_and_over(dataset: Any) -> Generator[Any, None, None]:
    if not tf.executing_eagerly():
        raise TfExploreError("A Dataset can be timed only in eager mode. Measure tx.load_pipeline(dataset) instead.")
    while True:
        is_empty = True
        try:
            for element in dataset:
                is_empty = False
                yield element
        except tf.errors.OpError as error:
            raise TfExploreError(f"The data set failed: {plain_message(error)}. Mend it, and measure again.") from None
        if is_empty:
            raise TfExploreError("The data set gives no elements. Check its files and filters.")


def last_component_shapes(graph_def: bytes, stage: str) -> list[Shape]:
    """In the first few elements of a serialised data set, whose last `stage` is named; [] if it does not run."""
    node = next(node for node in tf.compat.v1.GraphDef.FromString(graph_def).node if node.name == stage)
    structure = tuple(tf.TensorSpec(None, dtype) for dtype in node.attr["output_types"].list.type)
    try:
        dataset = tf.data.experimental.from_variant(tf.raw_ops.DatasetFromGraph(graph_def=graph_def), structure)
        return [tuple(element[-1].shape) for element in dataset.take(_SHAPES_READ)]
    except tf.errors.OpError:
        return []
