"""Roles and outputs, on graphs whose parts are known from how they were built."""

import pytest
import tensorflow as tf
import tensorflow.compat.v1 as v1

import tfexplore as tx
from tests.truth import building


def decoder(images):
    kernel = v1.get_variable("kernel", [2, 2, 3, 3])
    return tf.nn.relu(tf.nn.conv2d_transpose(images, kernel, [1, 8, 8, 3], 2))


def anonymous(graph_def):
    """Rename the nodes to n0, n1 and so on. Return the graph and the new name of each node."""
    names = {node.name: f"n{index}" for index, node in enumerate(graph_def.node)}
    for node in graph_def.node:
        node.name = names[node.name]
        parts = [(name.startswith("^"), *name.lstrip("^").partition(":")) for name in node.input]
        node.input[:] = ["^" * control + names[name] + colon + port for control, name, colon, port in parts]
    return graph_def, names


def test_a_transposed_convolution_is_not_a_gradient():
    with building() as graph:
        result = decoder(v1.placeholder(tf.float32, [1, 4, 4, 3]))
    loaded = tx.load_graph(graph)
    assert "gradient" not in set(loaded.nodes["role"])
    assert loaded.outputs == [result.op.name]


@pytest.mark.parametrize("is_anonymous", [False, True])
def test_the_forward_pass_of_a_training_graph_has_the_role_model(is_anonymous):
    with building() as graph:
        predicted = decoder(v1.placeholder(tf.float32, [1, 4, 4, 3]))
        count = tf.reduce_sum(predicted)
        loss = tf.reduce_max(predicted) / tf.where(count > 0, count, tf.fill([], 1.0))
        forward = [op.name for op in graph.get_operations() if op.type in ("Relu", "Fill", "RealDiv", "Max")]
        rate = v1.train.exponential_decay(0.1, v1.train.get_or_create_global_step(), 10, 0.5)
        optimizer = v1.train.MomentumOptimizer(rate, 0.9)
        ((gradient, kernel),) = optimizer.compute_gradients(loss)
        optimizer.apply_gradients([(gradient, kernel)])
    graph_def = graph.as_graph_def()
    graph_def, names = anonymous(graph_def) if is_anonymous else (graph_def, {n.name: n.name for n in graph_def.node})
    roles = tx.load_graph(graph_def).nodes.set_index("name")["role"]
    assert {roles[names[name]] for name in forward} == {"model"}
    assert roles[names[gradient.op.name]] == "gradient"
    assert roles[names[rate.op.name]] == "optimizer"


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("core/ssd_train.pbtxt", {"CheckNumerics", "total_loss_1"}),
        ("graphs/augment/cifar10_queue_2017.pbtxt", {"total_loss"}),
        ("graphs/augment/slim_inception_mobilenet_v2.meta", {"total_loss"}),
        ("graphs/augment/estimator_bee_segmentation.meta", {"loss/weighted_loss"}),
    ],
)
def test_the_outputs_of_a_training_graph_are_its_losses(corpus, path, expected):
    assert set(tx.load_graph(corpus / path).outputs) == expected


def test_an_exported_detectors_dead_ends_are_not_outputs(corpus):
    detections = {f"detection_{part}" for part in ("boxes", "scores", "classes", "multiclass_scores")}
    expected = detections | {"num_detections", "raw_detection_boxes", "raw_detection_scores"}
    assert set(tx.load_graph(corpus / "graphs/meta/od_ssd_export.meta").outputs) == expected


def test_a_traced_training_step_takes_data_rather_than_its_variables():
    weights = tf.Variable(tf.ones([4, 1]))

    @tf.function
    def step(x, y):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.nn.sigmoid_cross_entropy_with_logits(y, tf.nn.relu(x @ weights)), name="mean")
        weights.assign_sub(tape.gradient(loss, weights))
        return loss

    traced = step.get_concrete_function(tf.TensorSpec([1, 4]), tf.TensorSpec([1, 1]))
    graph = tx.load_graph(traced.graph.as_graph_def(add_shapes=True))
    assert (graph.inputs, graph.outputs, graph.summary()["trained_params"]) == (["x", "y"], ["mean"], 4)
