"""Iterates a live tf.data Dataset. This runs in the user's process, which has imported TensorFlow already."""

import os
import tempfile
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import tensorflow as tf

from tfexplore.errors import TfExploreError
from tfexplore.files import explaining_temporary_folder
from tfexplore.graph.readers import live_arrays
from tfexplore.graph.tensors import Shape
from tfexplore.runtime.tensorflow.kernels import plain_message
from tfexplore.utils.formatting import format_count

_SAMPLED_ELEMENTS = 9
_NEW_GENERATOR = "Give from_generator a function that creates a new generator each time that it is called."
_USED_UP = (
    "Measuring has to iterate the data set, and used it up: it gave {}, and then none in a second epoch. "
    f"{_NEW_GENERATOR}"
)
_EMPTY = (
    "The data set yields no elements. Check its files and filters. If it reads a generator, an earlier loop or "
    f"measurement may have used that up. {_NEW_GENERATOR}"
)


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
        with explaining_temporary_folder(), tempfile.TemporaryDirectory() as folder:
            try:
                with _without_native_logs():
                    tf.profiler.experimental.start(folder, options)
            except tf.errors.AlreadyExistsError:
                return None
            try:
                self.take(skipped)
                with tf.profiler.experimental.Trace("measured", step_num=1):
                    self.take(count)
            finally:
                _stop_profiler()
            return next((file.read_bytes() for file in Path(folder).rglob("*.xplane.pb")), None)

    @property
    def shapes(self) -> list[Shape]:
        """The shape of each component of the latest element."""
        return [tuple(part.shape) for part in tf.nest.flatten(self._latest) if hasattr(part, "shape")]

    def close(self) -> None:
        """Stop the data set's threads."""
        self._elements.close()


@contextmanager
def _without_native_logs() -> Iterator[None]:
    """Hide the lines that the profiler logs when it starts and stops, which a notebook shows in red."""
    saved = os.dup(2)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)


def _stop_profiler() -> None:
    try:
        with _without_native_logs():
            tf.profiler.experimental.stop()
    except tf.errors.OpError as error:  # The profiler writes its file now.
        raise OSError(None, plain_message(error)) from None


def _repeat(dataset: Any) -> Generator[Any, None, None]:
    if not tf.executing_eagerly():
        raise TfExploreError("A Dataset can be timed only in eager mode. Measure tx.load_pipeline(dataset) instead.")
    taken = 0
    while True:
        before = taken
        try:
            for element in dataset:
                taken += 1
                yield element
        except tf.errors.OpError as error:
            raise TfExploreError(
                f"The data set failed: {plain_message(error)}. Fix that error, and measure again."
            ) from None
        if taken == before:
            raise TfExploreError(_USED_UP.format(format_count(taken, "element")) if taken else _EMPTY)


def copy_of(graph_def: bytes, dataset: Any) -> Any:
    """Return a new Dataset from the serialised form of `dataset`, or from its own arrays if that lacks some of them."""
    if (copy := live_arrays.unshuffled_copy(dataset)) is not None:
        return copy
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
