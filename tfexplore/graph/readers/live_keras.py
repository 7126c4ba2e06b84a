"""Prepares a live Keras layer or model for tracing: its likely inputs, and a copy that tracing may build."""

import re
from collections.abc import Iterator
from contextlib import suppress
from types import MethodType
from typing import Any

import tensorflow as tf

_IMAGE_SHAPES = ([1, None, None, 3], [1, 256, 256, 3])


def is_layer(value: object) -> bool:
    return any(base.__name__ == "Layer" and "keras" in base.__module__ for base in type(value).__mro__)


def copy_for_tracing(value: Any, copies: dict[int, Any]) -> Any:
    """Return a copy of a layer and all the layers in it, which shares their variables and any other objects.

    The first call builds a layer for the shape of that input. Keras's own ways to copy a layer go through its config,
    which loses the weights of its built parts, and fails for many custom layers.
    """
    if id(value) in copies:
        return copies[id(value)]
    kind: Any = type(value)
    is_from_library = kind.__module__.startswith(("builtins", "keras", "tf_keras", "tensorflow"))
    if is_layer(value) or (is_from_library and kind.__name__ == "Tracker"):
        copy = copies[id(value)] = kind.__new__(kind)
        # __new__ adds methods that are bound to the new object, so they must stay.
        bound = {name for name, each in vars(copy).items() if callable(each)}
        vars(copy).update(
            {name: copy_for_tracing(each, copies) for name, each in vars(value).items() if name not in bound}
        )
        return copy
    if isinstance(value, MethodType):
        return MethodType(value.__func__, copy_for_tracing(value.__self__, copies))
    if is_from_library and isinstance(value, dict):
        return copies.setdefault(id(value), {key: copy_for_tracing(each, copies) for key, each in value.items()})
    container = next((each for each in (list, set, tuple) if is_from_library and isinstance(value, each)), None)
    if container and not hasattr(value, "_fields"):
        return copies.setdefault(id(value), container(copy_for_tracing(each, copies) for each in value))
    return value


def likely_inputs(layer: Any) -> list[Any]:
    """Return the inputs to try, best first. Each is a TensorSpec, or a list or dict of them."""
    images = [tf.TensorSpec(shape, name="image") for shape in _IMAGE_SHAPES]
    with suppress(AttributeError, ValueError):
        specs = [tf.TensorSpec(each.shape, each.dtype, re.sub(r"\W", "_", each.name)) for each in layer.inputs]
        flat = specs if specs[1:] else specs[0]
        with suppress(AttributeError, ValueError):
            return [tf.nest.pack_sequence_as(layer.input, specs), flat, *images]
        return [flat, *images]
    if (shapes := _build_shapes(layer)) is None:
        return images
    built = [_as_specs(shapes, dtype, "input") for dtype in ("float32", "int32", "string")]
    # An augmentation layer takes images of any size, whatever it was first called on.
    is_for_any_image = not layer.trainable_weights and _is_shape(shapes) and len(shapes) > 2 and shapes[-1] == 3
    return [*images, *built] if is_for_any_image else [*built, *images]


def _build_shapes(layer: Any) -> Any:
    """Return the shape of the first argument that the layer was built with, or None if it is not built."""
    config = layer.get_build_config() or {}
    return config.get("input_shape") or next(iter(config.get("shapes_dict", {}).values()), None)


def _is_shape(value: Any) -> bool:
    return isinstance(value, list | tuple) and all(size is None or isinstance(size, int) for size in value)


def _as_specs(shapes: Any, dtype: str, name: str) -> Any:
    if isinstance(shapes, dict):
        return {key: _as_specs(each, dtype, re.sub(r"\W", "_", key)) for key, each in shapes.items()}
    if _is_shape(shapes):
        return tf.TensorSpec([None, *shapes[1:]] if shapes else [], dtype, name)
    return [_as_specs(each, dtype, f"{name}_{index}") for index, each in enumerate(shapes)]


def layer_inputs(model: Any) -> Iterator[tuple[str, str]]:
    """Yield each layer's name with that of the layer before it. A layer such as Dropout has no node in the trace."""
    producers, inputs = {}, {}
    for layer in getattr(model, "layers", ()):
        with suppress(AttributeError, ValueError):  # Only the layers of a functional model know their tensors.
            producers[id(layer.output)], inputs[layer.name] = layer.name, id(layer.input)
    yield from ((name, producers[tensor]) for name, tensor in inputs.items() if tensor in producers)


def cause_of(error: Exception) -> str:
    """Return the cause in an error message, without the calls and arguments that Keras and AutoGraph put around it."""
    text = re.sub(r"\x1b\[\d+m", "", str(error))
    text = re.split(r"(?:Call a|A)rguments received", text)[0]
    text = re.sub(r'(?m)^(in user code:|.*Exception encountered when calling.*|\s*File ".*\n.*)$', "", text)
    return " ".join(text.split())[:300].rstrip(".") or type(error).__name__
