"""Calls the Python of a PyFunc op directly: its kernel logs a traceback for each box format that Python refuses."""

from collections.abc import Sequence

import tensorflow as tf
from tensorflow.python.ops import script_ops

from tfexplore.program.program import Op
from tfexplore.runtime.tensorflow.kernels import Kernel, Value


def callback_kernel(op: Op) -> Kernel:
    token, declared = op.attr("token"), op.attr("Tout")

    def call(inputs: Sequence[Value]) -> Sequence[Value]:
        # An array is a copy, so a callback that edits it in place leaves the steps before alone.
        arguments = inputs if op.type == "EagerPyFunc" else [value.numpy() for value in inputs]
        try:
            returned = script_ops._py_funcs(token, None, arguments)
        except Exception as error:
            raise ValueError(f"{type(error).__name__}: {error}") from error
        results = [tf.convert_to_tensor(value) for value in tf.nest.flatten(returned)] if declared else []
        if (given := [result.dtype.name for result in results]) != declared:
            raise TypeError(f"it returned {', '.join(given)}, where its Tout says {', '.join(declared)}")
        return results

    return call
