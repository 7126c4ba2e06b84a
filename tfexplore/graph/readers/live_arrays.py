"""Rebuilds a live Dataset that holds large arrays, because serialising it would copy them three times.

TensorFlow has no API for this. Each stage's op is called again, with the arguments that the stage keeps in private
attributes. If that fails, the functions here return None, and the caller serialises the whole data set.
"""

import inspect
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tfexplore import limits

_SLICES = "TensorSliceDataset"
_STAGE_OPS = {
    "BatchDataset": "BatchDatasetV2",
    "CacheDataset": "CacheDatasetV2",
    "ParallelMapDataset": "ParallelMapDatasetV2",
    "ShuffleDataset": "ShuffleDatasetV3",
} | {
    f"{name}Dataset": f"{name}Dataset"
    for name in "Concatenate Filter Map Options ParallelBatch Prefetch Repeat Shard Skip Take Unbatch Zip".split()  # noqa: SIM905
}
# The arguments that a stage does not keep under the argument's own name.
_ARGUMENTS: dict[str, Callable[[Any], Any]] = {
    "f": lambda stage: stage._map_func.function,
    "predicate": lambda stage: stage._predicate.function,
    "other_arguments": lambda stage: (getattr(stage, "_map_func", None) or stage._predicate).function.captured_inputs,
    "seed_generator": lambda stage: tf.raw_ops.DummySeedGenerator(),
    "cache": lambda stage: tf.raw_ops.DummyMemoryCache(),
    "serialized_options": lambda stage: stage.options()._to_proto().SerializeToString(),
    "legacy_autotune": lambda stage: int(stage._buffer_size) == tf.data.AUTOTUNE,
}


def with_first_elements(dataset: Any) -> Any:
    """Return the same stages on only the first elements of each large array, or None if no array is large."""
    return _rebuild(dataset, _first_rows, {})


def unshuffled_copy(dataset: Any) -> Any:
    """Return a copy that shares the large arrays and has shuffle buffers of one element, or None if none is large."""
    return _rebuild(dataset, lambda tensors: tensors, {"ShuffleDataset": {"buffer_size": 1}})


def _rebuild(dataset: Any, select: Callable[[list[Any]], list[Any]], changes: dict[str, dict[str, Any]]) -> Any:
    def variant_of(stage: Any) -> Any:
        if not _holds_large_arrays(stage):
            return tf.data.experimental.to_variant(stage)
        if _kind(stage) == _SLICES:
            return tf.raw_ops.TensorSliceDataset(components=select(stage._tensors), output_shapes=stage._flat_shapes)
        inputs = list(map(variant_of, stage._inputs()))
        if _kind(stage) == "RestructuredDataset":  # This stage exists only in Python.
            return inputs[0]
        op = getattr(tf.raw_ops, _STAGE_OPS[_kind(stage)])
        return op(**_arguments(op, stage, inputs) | changes.get(_kind(stage), {}))

    try:
        if not (tf.executing_eagerly() and _holds_large_arrays(dataset)):
            return None
        return tf.data.experimental.from_variant(variant_of(dataset), dataset.element_spec)
    except (AttributeError, KeyError, TypeError, ValueError, tf.errors.OpError):
        return None


def _arguments(op: Any, stage: Any, inputs: list[Any]) -> dict[str, Any]:
    given = {"input_dataset": inputs[0], "another_dataset": inputs[-1], "input_datasets": inputs} | stage._common_args
    arguments = {}
    for name in inspect.signature(op).parameters.keys() - {"name"}:
        if name in given:
            arguments[name] = given[name]
        elif name in _ARGUMENTS:
            arguments[name] = _ARGUMENTS[name](stage)
        elif hasattr(stage, f"_{name}"):
            arguments[name] = getattr(stage, f"_{name}")
    return arguments


def _kind(stage: Any) -> str:
    return type(stage).__name__.lstrip("_")


def _holds_large_arrays(stage: Any) -> bool:
    if _kind(stage) == _SLICES:
        return _size_bytes(stage._tensors) > limits.DATASET_GRAPH_BYTES
    return any(map(_holds_large_arrays, stage._inputs()))


def _size_bytes(tensors: list[Any]) -> int:
    def size(tensor: Any) -> int:
        if tensor.dtype == tf.string:
            return int(tf.reduce_sum(tf.cast(tf.strings.length(tensor), tf.int64)))
        return int(tensor.shape.num_elements() * tensor.dtype.size)

    return sum(map(size, tensors))


def _first_rows(tensors: list[Any]) -> list[Any]:
    count = max(1, len(tensors[0]) * limits.DATASET_GRAPH_BYTES // _size_bytes(tensors))
    return [tensor[:count] for tensor in tensors]
