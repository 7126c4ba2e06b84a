"""Helpers that build and run models with TensorFlow and LiteRT directly, to get reference results for the tests."""

import contextlib

import flatbuffers
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from google.protobuf import json_format
from tensorflow.python.framework import function_def_to_graph

v1 = tf.compat.v1


def graph_def_of(graph):
    return v1.GraphDef.FromString(graph.proto.SerializeToString())


def function_as_graph_def(graph, name):
    library = graph_def_of(graph).library
    function = next(each for each in library.function if each.signature.name == name)
    with tf.Graph().as_default():
        tf.import_graph_def(v1.GraphDef(library=library))
        graph_def, _ = function_def_to_graph.function_def_to_graph_def(function)
    graph_def.library.CopyFrom(library)
    return graph_def


def session_for(graph_def, outputs=None):
    """Return a Session that runs the graph's ops as written, without optimising them."""
    if outputs:
        graph_def = v1.graph_util.extract_sub_graph(graph_def, [name.partition(":")[0] for name in outputs])
    for node in graph_def.node:
        node.device = ""
        node.attr.pop("_class", None)
    config = v1.ConfigProto()
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    config.graph_options.optimizer_options.opt_level = v1.OptimizerOptions.L0
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(graph_def, name="")
    return v1.Session(graph=graph, config=config)


@contextlib.contextmanager
def building(old_control_flow=False):
    """Yield a new default graph. With `old_control_flow`, it uses Switch and Merge instead of If and While."""
    if old_control_flow:
        v1.disable_control_flow_v2()
    try:
        with tf.Graph().as_default() as graph:
            yield graph
    finally:
        v1.enable_control_flow_v2()


def graph_around(augment, shape=(None, None, 3), dtype=tf.float32, old_control_flow=False):
    """Return the GraphDef of augment(image), with the input "image" and the output "result"."""
    with building(old_control_flow) as graph:
        tf.identity(augment(v1.placeholder(dtype, shape, "image")), "result")
    return graph.as_graph_def()


def converted(function, *specs, **options):
    """Convert a Python function to a TFLite model. `options` are set as attributes of the converter."""
    module = tf.Module()
    module.call = tf.function(function, input_signature=specs)
    converter = tf.lite.TFLiteConverter.from_concrete_functions([module.call.get_concrete_function()], module)
    vars(converter).update(options)
    return converter.convert()


def edited(model, edit):
    """Return a TFLite model after `edit` has changed its tables."""
    tables = schema.ModelT.InitFromPackedBuf(bytearray(model), 0)
    edit(tables)
    builder = flatbuffers.Builder()
    builder.Finish(tables.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def run_interpreter(model, inputs=(), **options):
    """Return a LiteRT Interpreter. If there are `inputs`, it has been run on them."""
    interpreter = Interpreter(model_content=model, **options)
    for details, value in zip(interpreter.get_input_details(), inputs, strict=False):
        interpreter.resize_tensor_input(details["index"], value.shape)
    interpreter.allocate_tensors()
    for details, value in zip(interpreter.get_input_details(), inputs, strict=False):
        interpreter.set_tensor(details["index"], value)
    if len(inputs):
        interpreter.invoke()
    return interpreter


def graph_from_nodes(nodes, **fields):
    """Return a GraphDef of nodes that are given as dicts. Old versions of protobuf reject a dict as an attribute."""
    return json_format.ParseDict({"node": nodes, **fields}, v1.GraphDef())
