"""Runs TensorFlow's shape inference."""

from typing import Any

import tensorflow.compat.v1 as tf

from tfexplore.graph import op_types
from tfexplore.graph.tensors import Shape
from tfexplore.runtime.tensorflow import private
from tfexplore.runtime.tensorflow.backend import explain_errors

Shapes = dict[str, list[Shape | None]]  # The shape of each output, by node name.


@explain_errors("TensorFlow cannot infer the shapes", "Compare the input shapes with graph.summary().")
def infer(graph_def: bytes) -> dict[str | None, Shapes]:
    """Return the shapes in each called function, using the call with the best-known shapes. None is the top level."""
    proto = tf.GraphDef.FromString(graph_def)
    library = {function.signature.name: function for function in proto.library.function}
    found: dict[str | None, Shapes] = {}

    def record(key: str | None, graph: Any) -> None:
        found[key] = {op.name: [_shape(tensor) for tensor in op.outputs] for op in graph.get_operations()}
        calls = (op for op in graph.get_operations() if op.type in op_types.CALLS)
        for call in sorted(calls, key=lambda op: sum(not each.shape.is_fully_defined() for each in op.inputs)):
            if (callee := call.get_attr("f").name) not in found:
                library[callee].ClearField("arg_attr")  # Its shapes would override those of the call.
                shapes = [tensor.shape for tensor in call.inputs]
                to_graph = private.function_to_graph.value
                record(callee, to_graph(library[callee], input_shapes=shapes, include_library_functions=True))

    with tf.Graph().as_default() as top:
        tf.import_graph_def(proto, name="")
        record(None, top)
    return found


def _shape(tensor: Any) -> Shape | None:
    return None if tensor.shape.rank is None else tuple(tensor.shape.as_list())
