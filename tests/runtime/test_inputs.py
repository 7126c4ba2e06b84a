"""Every function that runs a model recognises and fits images in the same way."""

import numpy as np
import pytest
import tensorflow as tf

import tfexplore as tx
from tests.truth import building, v1
from tfexplore.runtime.inputs.images import image_input


def graph_with_input(shape, dtype="float32", body=tf.identity):
    with building() as graph:
        tf.identity(body(v1.placeholder(dtype, shape, "x")), "y")
    return tx.load_graph(graph)


IMAGES = [
    ([1, 224, 224, 3], "float32"),
    ([None, None, None, 3], "uint8"),
    ([1, 3, 64, 48], "float16"),
    ([None, 28, 28, 1], "float32"),
    ([None, 28, 28], "float32"),
    ([None, None, 3], "uint8"),
    ([1, 192, 192, 3], "int32"),
]
OTHER_INPUTS = [
    ([1, 128, 768], "float32"),
    ([None, 16000, 1], "float32"),
    ([1, 16000, 1, 1], "float32"),
    ([None, 128, 3], "float32"),
    ([None, None, 64], "float32"),
    ([1, 7, 7, 512], "float32"),
    ([1, 128, 128], "int32"),
    ([1, 784], "float32"),
    ([1, 8, 8, 3], "string"),
]


@pytest.mark.parametrize(("shape", "dtype"), IMAGES + OTHER_INPUTS, ids=str)
def test_which_inputs_take_an_image(shape, dtype):
    assert (image_input(graph_with_input(shape, dtype)) is not None) == ((shape, dtype) in IMAGES)


def test_a_convolution_shows_whether_three_axes_are_an_image_or_a_sequence():
    line_of_text = graph_with_input(
        [1, 32, 100], body=lambda x: tf.nn.conv2d(x[..., None], tf.ones([3, 3, 1, 2]), 1, "SAME")
    )
    sequence = graph_with_input([1, 32, 100], body=lambda x: tf.nn.conv1d(x, tf.ones([3, 100, 2]), 1, "SAME"))
    assert (image_input(line_of_text).name, image_input(sequence)) == ("x", None)


@pytest.mark.parametrize(("shape", "dtype"), [([None, 28, 28], "float32"), ([1, 8, 8, 3], "int32")], ids=str)
def test_probe_measure_and_verify_feed_the_same_values(shape, dtype):
    white = np.full((5, 5, 3), 255, np.uint8)
    graph = graph_with_input(shape, dtype)
    expected = np.full([1, *shape[1:]], 255, dtype)
    np.testing.assert_array_equal(tx.Probe(graph, white).tensor("y"), expected, strict=True)
    assert tx.measure(graph, runs=1, samples=[white]).settings["input_shapes"] == ",".join(map(str, expected.shape))
    assert tx.verify(graph, graph_with_input(shape, dtype, lambda x: x - x), [white]).outputs["max_error"].item() == 255


@pytest.mark.parametrize("call", [tx.measure, tx.speed_up, lambda graph, samples: tx.verify(graph, graph, samples)])
def test_images_are_never_fed_to_an_embedding(call):
    with pytest.raises(tx.TfExploreError, match="samples="):
        call(graph_with_input([1, 128, 768]), samples=[tx.examples.cat])


def test_a_probe_of_another_kind_of_input_needs_feeds():
    graph, values = graph_with_input([1, 4, 8]), np.ones((1, 4, 8))
    np.testing.assert_array_equal(tx.Probe(graph, tx.examples.cat, {"x": values}).tensor("y"), values)
    with pytest.raises(tx.TfExploreError, match="Session"):
        tx.Probe(graph, tx.examples.cat)


def test_a_dynamic_dimension_needs_a_shape():
    graph = graph_with_input([None, None])
    with pytest.raises(tx.TfExploreError, match=r"shapes=\{'x'"):
        tx.measure(graph)
    assert tx.measure(graph, runs=1, shapes={"x:0": (2, 5)}).settings["input_shapes"] == "2,5"
