"""Calls TensorFlow's own kernels, one op at a time."""

import gc
import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypeAlias

import numpy as np
import tensorflow as tf

from tfexplore.graph.tensors import Array, decode_shape
from tfexplore.program.program import Op
from tfexplore.protos.messages import AttrValue
from tfexplore.runtime.tensorflow import private

Value: TypeAlias = Any  # A tf.Tensor.
Kernel: TypeAlias = Callable[[Sequence[Value]], Sequence[Value]]

KERNEL_ERRORS = (
    tf.errors.OpError,
    private.status_error.value if private.status_error.exists else tf.errors.OpError,
    ValueError,
    TypeError,
    IndexError,
    OverflowError,
    MemoryError,
)


@cache
def _eager_context() -> Any:
    context = private.eager_context.value()
    context.ensure_initialized()
    return context._handle


def tune_process() -> None:
    """Make small ops faster. These settings are global, so they must not be changed in the user's own process."""
    if private.set_op_as_function.exists:
        private.set_op_as_function.value(_eager_context(), False)  # The wrapping takes longer than a small op.
    gc.freeze()  # Otherwise every full garbage collection visits all of TensorFlow's objects.


def constant(value: Any) -> Value:
    _eager_context()
    return private.eager_tensor.value(value, "", None)


def as_array(value: Value) -> Array:
    return np.asarray(private.numpy_view.value(value) if private.numpy_view.exists else value.numpy())


def _declared_attrs(op_type: str) -> Any:
    """Return the op's attributes in the installed TensorFlow, which may be older than the bundled list of ops."""
    definition = private.op_definition.value(op_type)
    if definition is None:
        raise ValueError(f"its op {op_type} is unknown to TensorFlow {tf.__version__}")
    return definition.attr


def kernel(op: Op, op_type: str | None = None) -> Kernel:
    """Return the op's kernel, or the kernel of `op_type` with the op's attributes."""
    # tf.raw_ops renames arguments, so we pass the inputs by position to the function that it wraps.
    op_type = op_type or op.type
    stored, declared = op.proto.attr, _declared_attrs(op_type)
    values = {attr.name: attr.default_value for attr in declared if attr.HasField("default_value")}
    values |= {attr.name: stored[attr.name] for attr in declared if attr.name in stored}
    attrs = tuple(part for name, value in values.items() for part in (name, _attr_value(value)))
    name, count, eager = op_type.encode(), len(op.dtypes), _eager_context()
    execute = private.execute.value
    is_untyped = "T" not in values and any(attr.name == "T" for attr in declared)  # Lowering creates such ops.

    def call(inputs: Sequence[Value]) -> Sequence[Value]:
        typed = (*attrs, "T", inputs[0].dtype.as_datatype_enum) if is_untyped else attrs
        return execute(eager, "", name, list(inputs), typed or None, count) or ()

    return call


def graph_op(op: Op, op_type: str, inputs: list[Value]) -> Any:
    """Add an op of `op_type`, with the attributes of `op`, to the default graph."""
    declared = {attr.name for attr in _declared_attrs(op_type)}
    attrs = {
        name: tf.compat.v1.AttrValue.FromString(value.SerializeToString())
        for name, value in op.proto.attr.items()
        if name in declared
    }
    graph = tf.compat.v1.get_default_graph()
    return private.create_op.value(graph, op_type, inputs, name="op", attrs=attrs, compute_device=False)


def session_callable(session: Any, feeds: list[Value], fetches: list[Value]) -> Any:
    """Return a function that runs the session. Session.run takes longer to check its feeds than to run the graph."""
    options = private.callable_options.value(feed=[t.name for t in feeds], fetch=[t.name for t in fetches])
    return private.make_callable.value(session, options)


def _attr_value(attr: AttrValue) -> Any:
    kind = attr.WhichOneof("value")
    if kind == "list":
        return [_single_value(field.name, value) for field, values in attr.list.ListFields() for value in values]
    return _single_value(kind, getattr(attr, kind)) if kind else []


def _single_value(kind: str, value: Any) -> Any:
    if kind == "shape":
        return None if (shape := decode_shape(value)) is None else list(shape)
    return value


def plain_message(error: BaseException) -> str:
    """Return TensorFlow's error message without its node dumps and stack traces."""
    text = getattr(error, "message", str(error))
    text = re.split("=== Source|Original stack trace|Traceback [(]most recent", text)[0]
    text = re.sub(r"(?m)^(Graph execution error:|Detected at node|Node: |\s+File \"|    \S).*", "", text)
    return " ".join(re.sub(r"\{\{[^}]*\}\}|\[\[.*?\]\]|\[Op:\w+\].*", "", text).split())[:400].rstrip(".")
