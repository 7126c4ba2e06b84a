"""TensorFlow's own shape inference."""

from typing import Any

import tensorflow.compat.v1 as tf
from tensorflow.python.framework.function_def_to_graph import function_def_to_graph

from tfexplore.graph import op_types
from tfexplore.graph.tensors import Shape
from tfexplore.runtime.tensorflow.backend import explaining

Shapes = dict[str, list[Shape | None]]  # of each node's outputs


@explaining("TensorFlow cannot work out the shapes", "Check the sizes against graph.summary().")
def infer(graph_def: bytes) -> dict[str | None, Shapes]:
    """For the top level, under None, and for each function that is called, with the sizes of its best-known call."""
    proto = tf.GraphDef.FromString(graph_def)
    library = {function.signature.name: function for function in proto.library.function}
    found: dict[str | None, Shapes] = {}

    def record(key: str | None, graph: Any) -> None:
        found[key] = {op.name: [_shape(tensor) for tensor in op.outputs] for op in graph.get_operations()}
        calls = (op for op in graph.get_operations() if op.type in op_types.CALLS)
        for call in sorted(calls, key=lambda op: sum(not each.shape.is_fully_defined() for each in op.inputs)):
            if (callee := call.get_attr("f").name) not in found:
                library[callee].ClearField("arg_attr")  # whose shapes would win over these
                shapes = [tensor.shape for tensor in call.inputs]
                record(
                    callee, function_def_to_graph(library[callee], input_shapes=shapes, include_library_functions=True)
                )

    with tf.Graph().as_default() as top:
        tf.import_graph_def(proto, name="")
        record(None, top)
    return found


def _shape(tensor: Any) -> Shape | None:
    return None if tensor.shape.rank is None else tuple(tensor.shape.as_list())
