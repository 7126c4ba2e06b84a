"""Calls TensorFlow's own kernels, one op at a time."""

import gc
import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypeAlias

import tensorflow as tf
from tensorflow.core.protobuf import config_pb2
from tensorflow.python import pywrap_tfe
from tensorflow.python.eager import context, core
from tensorflow.python.framework import op_def_registry
from tensorflow.python.framework.ops import EagerTensor

from tfexplore.graph.tensors import decode_shape
from tfexplore.program.program import Op
from tfexplore.protos.messages import AttrValue

Value: TypeAlias = Any  # a tf.Tensor
Kernel: TypeAlias = Callable[[Sequence[Value]], Sequence[Value]]

KERNEL_ERRORS = (
    tf.errors.OpError,
    core._NotOkStatusException,
    ValueError,
    TypeError,
    IndexError,
    OverflowError,
    MemoryError,
)


@cache
def _eager_context() -> Any:
    context.ensure_initialized()
    return context.context()._handle


def tune_process() -> None:
    """Makes small ops quicker, by settings that are not ours to change in the user's own process."""
    pywrap_tfe.TFE_ContextSetRunEagerOpAsFunction(_eager_context(), False)  # the wrapping costs more than a small op
    gc.freeze()  # or each full collection walks all of TensorFlow's objects


def constant(value: Any) -> Value:
    _eager_context()
    return EagerTensor(value, "", None)


def _declared_attrs(op_type: str) -> Any:
    """Those of the installed TensorFlow, which may be older than the list of ops that we ship."""
    definition = op_def_registry.get(op_type)
    if definition is None:
        raise ValueError(f"its op {op_type} is unknown to TensorFlow {tf.__version__}")
    return definition.attr


def kernel(op: Op, op_type: str | None = None) -> Kernel:
    """The op's kernel, or that of another type with the op's attributes."""
    # tf.raw_ops renames arguments, so inputs go by position, through the call that it wraps.
    op_type = op_type or op.type
    stored, declared = op.proto.attr, _declared_attrs(op_type)
    values = {attr.name: attr.default_value for attr in declared if attr.HasField("default_value")}
    values |= {attr.name: stored[attr.name] for attr in declared if attr.name in stored}
    attrs = tuple(part for name, value in values.items() for part in (name, _attr_value(value)))
    name, count, eager = op_type.encode(), len(op.dtypes), _eager_context()
    is_untyped = "T" not in values and any(attr.name == "T" for attr in declared)  # made by lowering

    def call(inputs: Sequence[Value]) -> Sequence[Value]:
        typed = (*attrs, "T", inputs[0].dtype.as_datatype_enum) if is_untyped else attrs
        return pywrap_tfe.TFE_Py_Execute(eager, "", name, list(inputs), typed or None, count) or ()

    return call


def graph_op(op: Op, op_type: str, inputs: list[Value]) -> Any:
    """Adds the op, or another type with its attributes, to the default graph."""
    declared = {attr.name for attr in _declared_attrs(op_type)}
    attrs = {
        name: tf.compat.v1.AttrValue.FromString(value.SerializeToString())
        for name, value in op.proto.attr.items()
        if name in declared
    }
    return tf.compat.v1.get_default_graph()._create_op_internal(
        op_type, inputs, name="op", attrs=attrs, compute_device=False
    )


def session_callable(session: Any, feeds: list[Value], fetches: list[Value]) -> Any:
    """Session.run spends longer checking a few dozen feeds than it takes to run a small graph."""
    options = config_pb2.CallableOptions(feed=[feed.name for feed in feeds], fetch=[fetch.name for fetch in fetches])
    return session._make_callable_from_options(options)


def _attr_value(attr: AttrValue) -> Any:
    held = attr.WhichOneof("value")
    if held == "list":
        return [_single(field.name, value) for field, values in attr.list.ListFields() for value in values]
    return _single(held, getattr(attr, held)) if held else []


def _single(held: str, value: Any) -> Any:
    if held == "shape":
        return None if (shape := decode_shape(value)) is None else list(shape)
    return value


def plain_message(error: BaseException) -> str:
    """TensorFlow's reason, without its node dumps and stack traces."""
    text = re.split("=== Source|Original stack trace|Traceback [(]most recent", getattr(error, "message", str(error)))[
        0
    ]
    text = re.sub(r"(?m)^(Graph execution error:|Detected at node|Node: |\s+File \"|    \S).*", "", text)
    return " ".join(re.sub(r"\{\{[^}]*\}\}|\[\[.*?\]\]|\[Op:\w+\].*", "", text).split())[:400].rstrip(".")
