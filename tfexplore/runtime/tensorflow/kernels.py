"""Calls TensorFlow's own kernels, one op at a time. Imports TensorFlow, so it belongs in the worker."""

import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypeAlias

import tensorflow as tf
from tensorflow.core.protobuf import config_pb2
from tensorflow.python import pywrap_tfe
from tensorflow.python.eager import context, core
from tensorflow.python.framework import ops

from tfexplore import protos
from tfexplore.graph.tensors import decode_shape
from tfexplore.program.program import Op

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
    handle = context.context()._handle
    pywrap_tfe.TFE_ContextSetRunEagerOpAsFunction(handle, False)  # the wrapping costs more than a small op does
    return handle


def constant(value: Any) -> Value:
    _eager_context()
    return ops.EagerTensor(value, "", None)


def kernel(op: Op, kind: str | None = None) -> Kernel:
    """The op's kernel, or that of another `kind` with the op's attributes."""
    # tf.raw_ops renames arguments, so inputs go by position, through the call that it wraps.
    kind = kind or op.kind
    stored, declared = op.proto.attr, protos.op_definitions()[kind].attr
    values = {attr.name: attr.default_value for attr in declared if attr.HasField("default_value")}
    values |= {attr.name: stored[attr.name] for attr in declared if attr.name in stored}
    attrs = tuple(part for name, value in values.items() for part in (name, _attr_value(value)))
    name, count, eager = kind.encode(), len(op.dtypes), _eager_context()
    is_untyped = "T" not in values and any(attr.name == "T" for attr in declared)  # made by lowering

    def call(inputs: Sequence[Value]) -> Sequence[Value]:
        typed = (*attrs, "T", inputs[0].dtype.as_datatype_enum) if is_untyped else attrs
        return pywrap_tfe.TFE_Py_Execute(eager, "", name, list(inputs), typed or None, count) or ()

    return call


def graph_op(op: Op, kind: str, inputs: list[Value]) -> Any:
    """Adds the op, or another `kind` with its attributes, to the default graph."""
    declared = {attr.name for attr in protos.op_definitions()[kind].attr}
    attrs = {
        name: tf.compat.v1.AttrValue.FromString(value.SerializeToString())
        for name, value in op.proto.attr.items()
        if name in declared
    }
    return tf.compat.v1.get_default_graph()._create_op_internal(
        kind, inputs, name="op", attrs=attrs, compute_device=False
    )


def session_callable(session: Any, feeds: list[Value], fetches: list[Value]) -> Any:
    """Session.run spends longer checking a few dozen feeds than it takes to run a small graph."""
    options = config_pb2.CallableOptions(feed=[feed.name for feed in feeds], fetch=[fetch.name for fetch in fetches])
    return session._make_callable_from_options(options)


def _attr_value(attr: protos.Message) -> Any:
    kind = attr.WhichOneof("value")
    if kind == "list":
        return [_single(field.name, value) for field, values in attr.list.ListFields() for value in values]
    return _single(kind, getattr(attr, kind)) if kind else []


def _single(kind: str, value: Any) -> Any:
    if kind == "shape":
        return None if (shape := decode_shape(value)) is None else list(shape)
    return value


def plain_message(error: BaseException) -> str:
    """TensorFlow's reason, without its node dumps and stack traces."""
    text = re.split("=== Source|Original stack trace", getattr(error, "message", str(error)))[0]
    text = re.sub(r"(?m)^(Graph execution error:|Detected at node|Node: |\s+File \"|    \S).*", "", text)
    return " ".join(re.sub(r"\{\{[^}]*\}\}|\[\[.*?\]\]|\[Op:\w+\].*", "", text).split())[:400].rstrip(".")
