"""Probabilities that are computed from a graph without running it."""

import numpy as np
import pytest
import tensorflow as tf

import tfexplore as tx
from tests.truth import building
from tfexplore.graph.tensors import Tensor
from tfexplore.program.arithmetic import Arithmetic
from tfexplore.program.branches import Selector
from tfexplore.program.distributions import probability_of_two_variates, sweep
from tfexplore.program.lowering import lower

RESULT = Tensor("result")


def arithmetic_of(predicate):
    with building() as graph:
        tf.identity(predicate(), "result")
    return Arithmetic(lower(tx.load_graph(graph)))


@pytest.mark.parametrize(
    ("predicate", "probability"),
    [
        (lambda: tf.random.uniform([], 2, 6) < 3, 0.25),
        (lambda: tf.square(tf.random.uniform([3])[1]) < 0.25, 0.5),
        (lambda: tf.equal(tf.random.uniform([], 0, 10, tf.int32) % 3, 0), 0.4),
        (lambda: tf.equal(tf.random.categorical(np.log([[0.2, 0.8]]), 1)[0, 0], 1), 0.8),
    ],
)
def test_the_probability_of_a_predicate_on_one_random_value(predicate, probability):
    arithmetic = arithmetic_of(predicate)
    [variate] = arithmetic.variates(RESULT)
    swept = sweep(variate, arithmetic)
    assert np.average(swept.arithmetic.value(RESULT), weights=swept.weights) == pytest.approx(probability)


def test_the_probability_of_a_predicate_on_two_random_values():
    arithmetic = arithmetic_of(lambda: tf.random.uniform([]) < tf.random.uniform([], 0, 0.5))
    assert probability_of_two_variates(Selector(RESULT), arithmetic) == 0.25


def test_a_value_that_depends_on_data_is_unknown():
    arithmetic = arithmetic_of(lambda: tf.random.uniform([]) < tf.compat.v1.placeholder(tf.float32, []))
    assert (arithmetic.value(RESULT), arithmetic.variates(RESULT)) == (None, [])
