"""Converts a part of a frozen graph to TFLite."""

import re
from typing import Any

import tensorflow as tf

from tfexplore.errors import TfExploreError
from tfexplore.graph.tensors import Array
from tfexplore.runtime.precision import Precision
from tfexplore.runtime.tensorflow.kernels import plain_message
from tfexplore.utils.formatting import format_list


def convert(
    graph_def: bytes,
    inputs: dict[str, str],
    outputs: dict[str, str],
    precision: Precision,
    examples: list[dict[str, Array]],
) -> bytes:
    """Return a TFLite model with these `inputs` and `outputs`. The examples set its shapes and calibrate int8."""
    specs = [tf.TensorSpec(examples[0][name].shape, examples[0][name].dtype, name) for name in inputs]

    def model(*values: Any) -> dict[str, Any]:
        given = dict(zip(inputs.values(), values, strict=True))
        results = tf.import_graph_def(
            tf.compat.v1.GraphDef.FromString(graph_def), given, list(outputs.values()), name=""
        )
        return dict(zip(outputs, results, strict=True))

    try:
        holder = tf.Module()
        holder.model = tf.function(model, input_signature=specs, autograph=False)
        converter = tf.lite.TFLiteConverter.from_concrete_functions([holder.model.get_concrete_function()], holder)
        if precision is not Precision.FLOAT32:
            converter.optimizations = [tf.lite.Optimize.DEFAULT]
        if precision is Precision.FLOAT16:
            converter.target_spec.supported_types = [tf.float16]
        if precision is Precision.INT8:
            converter.representative_dataset = lambda: iter(examples)
        return bytes(converter.convert())
    except Exception as error:  # The converter raises many types of exception.
        unsupported = sorted(set(re.findall(r"'tf\.(\w+)' op is neither a custom op nor a flex op", str(error))))
        reason = f"TFLite does not support {format_list(unsupported, 6)}" if unsupported else plain_message(error)[:200]
        if unsupported and re.search(r"tensor<[^>]*xb?f16>", str(error)):
            reason += " in 16-bit floats. Build the model with the dtype policy float32, and load its weights again"
        raise TfExploreError(f"The converter failed: {reason}.") from None
