"""Calls the Python function of a PyFunc op directly, because its kernel logs a traceback for every exception."""

from collections.abc import Sequence

import tensorflow as tf

from tfexplore.program.program import Op
from tfexplore.runtime.tensorflow import private
from tfexplore.runtime.tensorflow.kernels import Kernel, Value


def callback_kernel(op: Op) -> Kernel:
    token, declared = op.attr("token"), op.attr("Tout")
    call_by_token = private.python_callbacks.value

    def call(inputs: Sequence[Value]) -> Sequence[Value]:
        # Each array is a copy, so a callback that edits it in place does not change the earlier steps.
        arguments = inputs if op.type == "EagerPyFunc" else [value.numpy() for value in inputs]
        try:
            returned = call_by_token(token, None, arguments)
        except Exception as error:
            raise ValueError(f"{type(error).__name__}: {error}") from error
        results = [tf.convert_to_tensor(value) for value in tf.nest.flatten(returned)] if declared else []
        if (given := [result.dtype.name for result in results]) != declared:
            raise TypeError(f"it returned {', '.join(given)}, but its Tout declares {', '.join(declared)}")
        return results

    return call
