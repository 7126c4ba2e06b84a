"""Differences that a comparison of whole tensors on one input would miss."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfexplore as tx
from tests.prediction.models import constant_outputs
from tests.truth import building, converted, edited, v1


@pytest.mark.parametrize("mask", [[0, 0, -1e9], [0, -1e4, -1e4]])
def test_logits_beside_a_mask(mask):
    def masked(factor):
        return tf.function(lambda x: factor * x + mask, input_signature=[tf.TensorSpec((1, 3), name="x")])

    feeds = {"x": np.float32([[0.5, -0.25, 0]])}
    assert not tx.verify(masked(1.0), masked(-1.0), feeds=feeds, tolerance=0.01).agrees
    assert tx.verify(masked(1.0), masked(1.001), feeds=feeds, tolerance=0.01).agrees


@pytest.mark.parametrize("axis", [1, 2])
def test_scores_that_share_a_scale_with_boxes(axis):
    def head(x):
        return tf.concat([640 * x, tf.sigmoid(x)], axis, name="join")

    values, spec = np.random.default_rng(0).random((1, 6, 6), "float32"), tf.TensorSpec((1, 6, 6), name="x")
    options = {"optimizations": [tf.lite.Optimize.DEFAULT], "representative_dataset": lambda: [[values]]}
    result = tx.verify(converted(head, spec), converted(head, spec, **options), feeds={"x": values}, tolerance=0.1)
    assert not result.agrees
    assert "The CONCATENATION op" in result.verdict()


@pytest.mark.parametrize("dtype", ["int32", "float32"])
def test_a_token_model_is_tried_on_its_whole_vocabulary(dtype):
    model = keras.Sequential([keras.Input((6,), dtype=dtype), keras.layers.Embedding(1000, 4)])
    before, weights = tx.load_graph(model), model.get_weights()
    weights[0][800:] = 0
    model.set_weights(weights)
    assert not tx.verify(before, model).agrees


def test_detections_are_matched_by_overlap_and_not_by_position():
    def detector(order):
        lists = {"boxes": [[0, 0, 0.5, 0.5], [0.5, 0.5, 1, 1]], "classes": [1, 2], "scores": [0.8, 0.8]}
        return constant_outputs({f"detection_{name}": [values[::order]] for name, values in lists.items()})

    result = tx.verify(detector(1), detector(-1))
    assert (result.metrics["after"].tolist(), len(result.changed), result.agrees) == ([1], 0, False)


def test_another_order_of_outputs_is_reported():
    def reverse(tables):
        tables.subgraphs[0].outputs = tables.subgraphs[0].outputs[::-1].copy()

    model = converted(lambda x: {"double": 2 * x, "sine": tf.sin(x)}, tf.TensorSpec([4], name="x"))
    result = tx.verify(model, edited(model, reverse))
    assert result.agrees
    assert "another order" in result.verdict()
    assert "another order" not in tx.verify(model, model).verdict()


def old_dropout(x, keep):
    return x / keep * tf.floor(keep + tf.random.uniform(tf.shape(x)))


@pytest.mark.parametrize(
    ("apply", "is_reported"),
    [
        (lambda x: tf.nn.dropout(x, 0.5), True),
        (lambda x: old_dropout(x, 0.5), True),
        (lambda x: old_dropout(x, v1.placeholder(tf.float32, [])), False),
        (lambda x: tf.cond(v1.placeholder(tf.bool, []), lambda: tf.nn.dropout(x, 0.5), lambda: x), False),
        (lambda x: x * tf.random.uniform([]), False),
    ],
)
def test_dropout_that_is_always_active_is_noted(apply, is_reported):
    with building(old_control_flow=True) as graph:
        tf.identity(apply(v1.placeholder(tf.float32, (None, 8)) @ tf.ones((8, 8))))
    assert any("Dropout" in note for note in tx.load_graph(graph).notes) == is_reported
