"""Shapes and FLOPs of graphs that record no shapes, compared with TensorFlow's own inference."""

import keras
import pytest
import tensorflow as tf
import tensorflow.compat.v1 as v1
from tensorflow.python.framework import ops
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

import tfexplore as tx
from tests.truth import building


def without_shapes(graph_def):
    for node in graph_def.node:
        node.attr.pop("_output_shapes", None)
    return tx.load_graph(graph_def)


def shapes_in(graph):
    firsts = (operation.outputs[0] for operation in graph.get_operations() if operation.outputs)
    return {t.op.name: None if t.shape.rank is None else tuple(t.shape.as_list()) for t in firsts}


@pytest.mark.parametrize("batch", [2, None])
def test_every_rule_agrees_with_tensorflow(batch):
    with building() as graph:
        images, kernel = v1.placeholder(tf.float32, [batch, 17, 12, 4]), tf.ones([3, 2, 4, 5])
        planes = tf.transpose(images, [0, 3, 1, 2])
        made = [
            tf.nn.conv2d(images, kernel, 2, "SAME"),
            tf.nn.conv2d(images, kernel, [3, 2], "VALID"),
            tf.nn.conv2d(images, kernel, 1, [[0, 0], [1, 2], [0, 3], [0, 0]], dilations=2),
            tf.nn.conv2d(planes, kernel, 2, "VALID", "NCHW"),
            tf.nn.depthwise_conv2d(images, kernel, [1, 2, 2, 1], "VALID"),
            tf.nn.conv2d_transpose(tf.ones([2, 17, 12, 4]), tf.ones([2, 2, 6, 4]), [2, 34, 24, 6], 2),
            tf.nn.max_pool2d(images, 3, 2, "VALID"),
            tf.nn.avg_pool2d(planes, [3, 2], 2, "SAME", "NCHW"),
            tf.matmul(tf.reshape(images, [-1, 48]), tf.ones([7, 48]), transpose_b=True),
            tf.concat([images, tf.nn.relu6(images * tf.ones([12, 1]))], -1),
            tf.squeeze(tf.reduce_mean(images, [1, 2], keepdims=True), [1, -2]),
            tf.expand_dims(tf.argmax(images, -1), -1),
            tf.pad(images, [[0, 0], [1, 2], [3, 4], [0, 0]]),
            v1.image.resize_bilinear(images, [5, 6]),
        ]
    ours, theirs = without_shapes(graph.as_graph_def()), shapes_in(graph)
    assert [ours[tensor.op.name].shape for tensor in made] == [theirs[tensor.op.name] for tensor in made]


@pytest.mark.parametrize("architecture", ["MobileNetV2", "InceptionV3"])
@pytest.mark.slow
def test_a_frozen_network_gets_the_flops_of_tensorflows_profiler(architecture):
    model = getattr(keras.applications, architecture)(weights=None, input_shape=(96, 96, 3), classes=10)
    traced = tf.function(model).get_concrete_function(tf.TensorSpec([1, 96, 96, 3]))
    frozen = convert_variables_to_constants_v2(traced).graph
    graph = without_shapes(frozen.as_graph_def())
    heavy = [op for op in frozen.get_operations() if op.type in ("Conv2D", "DepthwiseConv2dNative", "MatMul")]
    expected = {op.name: ops.get_stats_for_node_def(frozen, op.node_def, "flops").value for op in heavy}
    assert graph.flops == expected
    assert graph.summary()["outputs"][0]["shape"] == (1, 10)


@pytest.mark.parametrize(
    "path",
    ["core/ssd_train.pbtxt", "graphs/meta/od_ssd_export.meta", "graphs/augment/estimator_bee_segmentation.meta"],
)
def test_no_inferred_shape_contradicts_one_that_tensorflow_recorded(corpus, path):
    recorded = tx.load_graph(corpus / path)
    inferred = without_shapes(v1.GraphDef.FromString(recorded.proto.SerializeToString())).inferred_shapes
    assert len(inferred) > 100
    for (name, port), shape in inferred.items():
        assert tf.TensorShape(recorded[name].recorded_shape(port)).is_compatible_with(shape), name


def test_a_saved_model_counts_the_flops_behind_its_call_once(tmp_path):
    module = tf.Module()
    module.weights = tf.Variable(tf.ones([6, 5]))
    apply = tf.function(lambda x: x @ module.weights).get_concrete_function(tf.TensorSpec([3, 6]))
    tf.saved_model.save(module, tmp_path, signatures={"serving_default": apply, "again": apply})
    assert tx.load_graph(tmp_path).summary()["flops"] == 2 * 3 * 6 * 5


def test_the_summary_counts_the_ops_with_unknown_shapes():
    with building() as graph:
        features = tf.nn.conv2d(v1.placeholder(tf.float32, [1, None, None, 3]), tf.ones([3, 3, 3, 8]), 1, "SAME")
        tf.matmul(tf.reduce_mean(features, [1, 2]), tf.ones([8, 2]))
    summary = without_shapes(graph.as_graph_def()).summary()
    assert (summary["flops"], summary["batch"], summary["flops_unknown"]) == (32, 1, 1)


def test_a_dense_layer_on_a_sequence_counts_every_position():
    model = keras.Sequential([keras.Input((20, 32)), keras.layers.Dense(64)])
    assert tx.load_graph(model).summary()["flops"] == 20 * 2 * 32 * 64


def test_products_in_a_loop_are_reported_as_not_counted():
    assert (
        tx.load_graph(keras.Sequential([keras.Input((20, 16)), keras.layers.LSTM(8)])).summary()["flops_unknown"] == 2
    )


def test_a_constant_without_a_value_leaves_the_shape_unknown():
    graph = tx.load_graph('node { name: "c" op: "Const" }\nnode { name: "r" op: "Reshape" input: "c" input: "c" }')
    assert graph["r"].shape is None
